"""Watches each program that JAX compiles and runs, in code that was not written for jaxwatch.

JAX has no public hook for either. So this wraps the one function that compiles, and the one
through which every program's first call goes. Later calls stay on JAX's fast path.
"""

import contextlib
import functools
import hashlib
import importlib
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring import stages
from jaxwatch.probe.measuring.instruments import executables, fast_calls, hlo
from jaxwatch.probe.measuring.instruments.callers import Origin, origin_of_this_call
from jaxwatch.probe.measuring.instruments.cutoff import SeenEnough
from jaxwatch.probe.measuring.instruments.executables import BareCall, SavedArrays
from jaxwatch.probe.measuring.instruments.timing import LONG_CALL_SECONDS, Pause, warm_call_time

MOST_SAVED_BYTES = 2 * 10**9  # Of all programs' inputs and outputs together.
_MOST_SAVED_PROGRAMS = 500
_SMALL_CHARS = 1_500
_CONTROL_FLOW = ("scan", "while", "cond")  # Outside jit, JAX's name stands for the user's code.


@dataclass(eq=False)
class Compiled:
    """One program, and what has been seen of its calls."""

    name: str  # Its function's, with a number from the second of that name on.
    number: int
    text: str
    digest: str
    compile_time: float
    executable: Any
    options: Any  # With which XLA compiled it.
    first_call: float | None = None  # Its seconds, waited for.
    calls: int = 0
    first_call_at: float = 0.0
    last_call_at: float = 0.0
    # The rest is about its first call.
    inputs: SavedArrays | None = None
    outputs: SavedArrays | None = None
    with_tokens: bool = False
    has_effects: bool = False
    shapes: str = ""
    used_arguments: str = ""  # JAX drops the others.
    origin: Origin = field(default_factory=Origin)

    @property
    def is_helper(self) -> bool:
        """Whether it is one of JAX's own, such as for an eager `add` or for splitting a key."""
        if self.origin.is_jaxs is None:
            return len(self.text) < _SMALL_CHARS
        return self.origin.is_jaxs and self.name.partition(" #")[0] not in _CONTROL_FLOW

    @property
    def has_inputs_on_one_device(self) -> bool:
        return bool(self.inputs) and len(self.executable.local_devices()) == 1

    @property
    def can_be_replayed(self) -> bool:
        """Whether another process may call it. A callback that it does call is not there."""
        return self.has_inputs_on_one_device and not self.has_effects


class Watcher:
    """Records every compilation and call from now on, by patching JAX for good.

    In a folder it keeps the first inputs of the `wanted` programs. With `keeps_all` it keeps
    those of every program, and their outputs too.
    """

    def __init__(
        self,
        wanted: Collection[str],
        folder: Path,
        is_timed: bool = False,
        stops_early: bool = False,
        keeps_all: bool = False,
        around_compiling: Callable[[str], Any] = contextlib.nullcontext,
        after_call: Callable[[Compiled], None] = lambda _: None,
        libraries: tuple[str, ...] = (),
    ) -> None:
        self.programs: list[Compiled] = []
        self.own_spans: list[tuple[float, float]] = []  # In which it did work of its own.
        self.has_seen_enough = False
        self._wanted, self._folder, self._room = wanted, folder, MOST_SAVED_BYTES
        self._is_timed, self._stops_early, self._keeps_all = is_timed, stops_early, keeps_all
        self._around_compiling, self._after_call = around_compiling, after_call
        self._libraries = libraries
        self._names: Counter[str] = Counter()
        self._by_executable: dict[int, Compiled] = {}
        try:
            compiler = importlib.import_module("jax._src.compiler")
            executor = importlib.import_module("jax._src.interpreters.pxla").ExecuteReplicated
            self._compile, self._execute = compiler.compile_or_get_cached, executor.__call__
        except (ImportError, AttributeError):
            raise Unsupported(f"jax {jax.__version__} does not show its programs") from None
        vars(compiler)["compile_or_get_cached"] = self._on_compile
        executor.__call__ = lambda *arguments: self._on_execute(*arguments)
        fast_calls.listen(self._listener_of)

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
                "call": each.first_call,
                "compile": each.compile_time,
                "digest": _digest(hlo.without_names(hlo.without_addresses(each.text))),
                "talks_to_host": hlo.talks_to_host(each.text),
                "calls_out": hlo.calls_out(each.text),
                "has_loop": hlo.has_loop(each.text),
                "can_be_replayed": each.can_be_replayed,
                "inputs": each.inputs and each.inputs.digest,
                "outputs": each.outputs and each.outputs.digest,
                "used_arguments": each.used_arguments,
                "place": each.origin.place,
                "is_helper": each.is_helper,
                "is_jaxs": each.origin.is_jaxs,
                "is_half": each.origin.is_half_of_a_gradient,
            }
            sizes = executables.sizes(each.executable)
            sizes |= {"stablehlo_chars": len(hlo.without_addresses(each.text)), "calls": each.calls}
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
    def _own_work(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.own_spans.append((start, time.perf_counter()))

    def _on_compile(self, backend: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        with self._own_work():  # First, because compiling changes the module.
            operation = module.operation
            short = hlo.without_addresses(operation.get_asm(large_elements_limit=100))
            text = short if self._is_timed else operation.get_asm()
            name = _function_name(operation.attributes["sym_name"].value)
            stages.begin(f"compiling {name}")
            self._names[name] += 1
            name += f" #{self._names[name]}" * (self._names[name] > 1)
        with self._around_compiling(name):
            start = time.perf_counter()
            executable = self._compile(backend, module, *arguments, **options)
            seconds = time.perf_counter() - start
        with self._own_work():
            stages.begin("running")
            # A timed run must not keep alive what the script has let go of.
            kept = executable if name in self._wanted or not self._is_timed else None
            given = (*arguments, *options.values())
            chosen = next((each for each in given if hasattr(each, "SerializeAsString")), None)
            program = Compiled(
                name, len(self.programs), text, _digest(short), seconds, kept, kept and chosen
            )
            self.programs.append(program)
            self._by_executable[id(executable)] = program
        return executable

    def _listener_of(self, executable: Any) -> fast_calls.Listener | None:
        program = self._by_executable.get(id(executable))
        return functools.partial(self._count_call, program) if program else None

    def _count_call(self, program: Compiled) -> None:
        program.calls += 1
        program.last_call_at = time.perf_counter()
        self._after_call(program)

    def _on_execute(self, executor: Any, *arguments: Any) -> Any:
        if not (program := self._by_executable.get(id(executor.xla_executable))):
            return self._execute(executor, *arguments)
        if program.calls or ".infeed" in program.text:  # That one waits for the host.
            outputs = self._execute(executor, *arguments)
        else:
            outputs = self._first_call(program, executor, arguments)
        self._count_call(program)
        return outputs

    def _first_call(self, program: Compiled, executor: Any, arguments: Any) -> Any:
        executable = executor.xla_executable

        def execute_sharded(arrays: Any, with_tokens: bool = False) -> Any:
            jax.block_until_ready(arrays)
            program.with_tokens = with_tokens
            with self._own_work():
                program.inputs = self._saved(program, "inputs", arrays)
            called = {each.name for each in self.programs if each.calls or each is program}
            if self._stops_early and program.name in self._wanted and called >= {*self._wanted}:
                self.has_seen_enough = True
                raise SeenEnough
            program.first_call_at = time.perf_counter()
            return executable.execute_sharded(arrays, with_tokens=with_tokens)

        program.has_effects = bool(executor.ordered_effects or executor.has_unordered_effects)
        executor.xla_executable = _Intercepted(executable, execute_sharded)
        try:
            outputs = self._execute(executor, *arguments)
        finally:
            executor.xla_executable = executable
        with contextlib.suppress(RuntimeError):  # The script meets that error where it would have.
            jax.block_until_ready(outputs)
            if program.first_call_at and outputs:
                program.first_call = time.perf_counter() - program.first_call_at
            if self._keeps_all:
                program.outputs = self._saved(program, "outputs", outputs)
        with self._own_work():
            program.shapes = str([getattr(each, "shape", None) for each in outputs])
            program.used_arguments = str(sorted(executor.kept_var_idx))
            program.origin = origin_of_this_call(self._libraries)
        return outputs

    def _saved(self, program: Compiled, kind: str, arrays: Any) -> SavedArrays | None:
        is_early = self._keeps_all and program.number < _MOST_SAVED_PROGRAMS
        if is_early or program.name in self._wanted:
            with contextlib.suppress(AttributeError, TypeError):  # Such as for a token.
                file = self._folder / f"{program.number}.{kind}"
                if saved := SavedArrays.of(file, arrays, most_bytes=self._room):
                    self._room -= file.stat().st_size
                return saved
        return None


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
