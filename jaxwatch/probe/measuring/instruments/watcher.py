"""Watches each program that JAX compiles and runs, in code that was not written for jaxwatch.

JAX has no public hook for either. So this wraps the one function that compiles, and the one
through which every program's first call goes. Later calls take JAX's fast path, undisturbed.
"""

import contextlib
import hashlib
import importlib
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring import stages
from jaxwatch.probe.measuring.instruments import executables, hlo
from jaxwatch.probe.measuring.instruments.executables import BareCall, Inputs
from jaxwatch.probe.measuring.instruments.timing import LONG_CALL_SECONDS, Pause, warm_call_time

# Counting a call takes it off the fast path, which costs a tenth of this.
COUNTED_CALL_SECONDS = 0.001


class SeenEnough(BaseException):
    """Ends a run that was made only for some programs' inputs."""


@dataclass(eq=False)
class Compiled:
    name: str  # Its function's, with a number from the second of that name on.
    text: str
    digest: str
    compile_time: float
    executable: Any
    first_call: float | None = None
    calls: int = 0  # At least. All are counted only of a program that is slow.
    inputs: Inputs | None = None
    with_tokens: bool = False
    shapes: str = ""


class Watcher:
    """Records every compilation and first call from now on, by patching JAX for good.

    It keeps the inputs of the `wanted` programs in a folder.
    """

    def __init__(
        self,
        wanted: Collection[str],
        folder: Path,
        is_timed: bool = False,
        stops_early: bool = False,
        around_compiling: Callable[[str], Any] = contextlib.nullcontext,
    ) -> None:
        self.programs: list[Compiled] = []
        self.overhead = {"compiling": 0.0, "running": 0.0}  # Its own seconds.
        self.has_seen_enough = False
        self._wanted, self._folder = wanted, folder
        self._is_timed, self._stops_early = is_timed, stops_early
        self._around_compiling = around_compiling
        self._names: Counter[str] = Counter()
        self._by_executable: dict[int, Compiled] = {}
        self._counted: set[int] = set()
        try:
            compiler = importlib.import_module("jax._src.compiler")
            executor = importlib.import_module("jax._src.interpreters.pxla").ExecuteReplicated
            self._compile, self._execute = compiler.compile_or_get_cached, executor.__call__
        except (ImportError, AttributeError):
            raise Unsupported(f"jax {jax.__version__} does not show its programs") from None
        vars(compiler)["compile_or_get_cached"] = self._on_compile
        executor.__call__ = lambda *arguments: self._on_execute(*arguments)

    def lowering_digest(self) -> str:
        return _digest(*sorted({each.digest for each in self.programs}))

    def recompilations(self) -> int:
        return len(self.programs) - len(
            {(each.name.split()[0], each.text) for each in self.programs}
        )

    def survey(self) -> dict[str, Any]:
        """The exact metrics of each program, and what it takes to match it on another build."""
        listed: dict[str, Any] = {}
        answer: dict[str, Any] = {"programs": listed}
        for each in self.programs:
            listed[each.name] = {
                "shapes": each.shapes,
                "calls": each.calls,
                "is_counted": (each.first_call or 0) > COUNTED_CALL_SECONDS,
                "call": each.first_call,
                "compile": each.compile_time,
                "digest": _digest(hlo.without_names(each.text)),
                "talks_to_host": hlo.talks_to_host(each.text),
            }
            sizes = {"stablehlo_chars": len(each.text), **executables.sizes(each.executable)}
            answer |= {f"{metric} of {each.name}": value for metric, value in sizes.items()}
        return answer

    def timings(self, pause: Pause) -> dict[str, float]:
        answer = {f"compile_time of {each.name}": each.compile_time for each in self.programs}
        for each in self.programs:
            if each.first_call and each.first_call > LONG_CALL_SECONDS:
                answer[f"run_time of {each.name}"] = each.first_call
            elif each.inputs:
                # Such as for inputs in a layout of their own. It then has no run time.
                with contextlib.suppress(RuntimeError, ValueError, TypeError):
                    call = BareCall(each.executable, each.inputs, each.with_tokens)
                    answer[f"run_time of {each.name}"] = warm_call_time(call, pause)
        return answer

    @contextlib.contextmanager
    def _own_work(self, during: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.overhead[during] += time.perf_counter() - start

    def _on_compile(self, backend: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        with self._own_work("compiling"):  # First, because compiling changes the module.
            operation = module.operation
            short = hlo.without_addresses(operation.get_asm(large_elements_limit=100))
            text = short if self._is_timed else hlo.without_addresses(operation.get_asm())
            name = _function_name(operation.attributes["sym_name"].value)
            stages.begin(f"compiling {name}")
            self._names[name] += 1
            name += f" #{self._names[name]}" * (self._names[name] > 1)
        with self._around_compiling(name):
            start = time.perf_counter()
            executable = self._compile(backend, module, *arguments, **options)
            seconds = time.perf_counter() - start
        with self._own_work("compiling"):
            stages.begin("running")
            # A timed run must not keep alive what the script has let go of.
            kept = executable if name in self._wanted or not self._is_timed else None
            self.programs.append(Compiled(name, text, _digest(short), seconds, kept))
            if kept:
                self._by_executable[id(kept)] = self.programs[-1]
        return executable

    def _on_execute(self, executor: Any, *arguments: Any) -> Any:
        executable = executor.xla_executable
        if not (program := self._by_executable.get(id(executable))):
            return self._execute(executor, *arguments)
        program.calls += 1
        if program.calls == 1 and ".infeed" not in program.text:  # That one waits for the host.
            outputs = self._first_call(program, executor, arguments)
            is_slow = (program.first_call or 0) > COUNTED_CALL_SECONDS
            if is_slow and not (self._is_timed or executor.has_unordered_effects):
                self._counted.add(id(executor))
                executor.has_unordered_effects = True  # JAX then keeps it off the fast path.
            return outputs
        if id(executor) not in self._counted:
            return self._execute(executor, *arguments)
        executor.has_unordered_effects = False
        try:
            return self._execute(executor, *arguments)
        finally:
            executor.has_unordered_effects = True

    def _first_call(self, program: Compiled, executor: Any, arguments: Any) -> Any:
        began = []

        def execute_sharded(arrays: Any, with_tokens: bool = False) -> Any:
            jax.block_until_ready(arrays)
            program.with_tokens = with_tokens
            if program.name in self._wanted:
                with self._own_work("running"), contextlib.suppress(AttributeError, TypeError):
                    file = self._folder / f"{self.programs.index(program)}.inputs"
                    program.inputs = Inputs.saved(file, arrays)
                left = set(self._wanted) - {each.name for each in self.programs if each.calls}
                if self._stops_early and not left:
                    self.has_seen_enough = True
                    raise SeenEnough
            began.append(time.perf_counter())
            return program.executable.execute_sharded(arrays, with_tokens=with_tokens)

        executor.xla_executable = _Intercepted(program.executable, execute_sharded)
        try:
            outputs = self._execute(executor, *arguments)
        finally:
            executor.xla_executable = program.executable
        with contextlib.suppress(RuntimeError):  # The script meets that error where it would have.
            jax.block_until_ready(outputs)
            program.first_call = time.perf_counter() - began[0] if began and outputs else None
        program.shapes = str([getattr(each, "shape", None) for each in outputs])
        return outputs


class _Intercepted:
    def __init__(self, executable: Any, execute_sharded: Any) -> None:
        self._executable, self.execute_sharded = executable, execute_sharded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executable, name)


def _function_name(module_name: str) -> str:
    name = re.sub(r"^(p?jit|pmap)_", "", module_name).rstrip("_")
    return "<lambda>" if name == "_lambda" else name


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()
