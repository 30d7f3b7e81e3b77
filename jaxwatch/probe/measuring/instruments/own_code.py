"""Follows the lines that a workload runs in its own code, which is all but JAX's and libraries'."""

import contextlib
import functools
import gc
import importlib.util
import site
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from jaxwatch.probe.measuring import origins
from jaxwatch.probe.measuring.instruments import caches, memory

MOST_LINES = 1_000_000  # Following more would slow a loop in plain Python too much.
_FEWEST_PASSES, _FLAT_BYTES = 64, 500_000
_COMES_WITH_JAX = ("jax", "jaxlib", "jaxwatch", "numpy", "scipy", "ml_dtypes", "opt_einsum")

_Line = tuple[str, int]


@functools.cache
def not_the_users(libraries: tuple[str, ...]) -> tuple[str, ...]:
    """How the names of files begin that are Python's, JAX's or an installed library's."""
    standard, probe = sysconfig.get_path("stdlib"), f"{Path(__file__).parents[2]}/"
    return "<", standard, _folder_of_jax(), probe, *_installed(libraries)


def _installed(libraries: Sequence[str]) -> tuple[str, ...]:
    return *site.getsitepackages(), site.getusersitepackages(), *libraries, *origins.LIBRARY_PATHS


def _folder_of_jax() -> str:
    spec = importlib.util.find_spec("jax")
    return f"{Path(str(spec and spec.origin)).parent}/"


class OwnCode:
    """With `counts`, it also counts lines and calls, and reads memory as loops go round."""

    def __init__(self, libraries: Sequence[str], script: str = "", counts: bool = False) -> None:
        self._jax, self._installed = _folder_of_jax(), _installed(libraries)
        self._others = not_the_users(tuple(libraries))
        self._script, self._counts, self._imports = script, counts, 0
        self._passes: Counter[_Line] = Counter()
        self._memory: dict[_Line, list[int]] = {}
        self._packages: set[str] = set()
        self.lines_run = self.python_calls = 0
        self.is_counting = True

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        machinery = vars(sys.modules["importlib._bootstrap"])
        load = machinery["_find_and_load"]

        def unfollowed(*arguments: Any) -> Any:  # Following an import would double its time.
            tracer = sys.gettrace()
            sys.settrace(None)
            try:
                return load(*arguments)
            finally:
                sys.settrace(tracer)

        machinery["_find_and_load"] = unfollowed
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)
            machinery["_find_and_load"] = load
            if self._memory:  # Python's exit is timed, and most of it goes to collecting.
                gc.unfreeze()

    def answer(self) -> dict[str, Any]:
        lines = sorted({(Path(file).name, number) for file, number in self._passes})
        packages = self._packages.difference(_COMES_WITH_JAX)
        modules = {name: sys.modules.get(name) for name in sorted(packages)}
        versions = {name: str(getattr(m, "__version__", "")) for name, m in modules.items()}
        return {"lines": lines, "libraries": {k: v for k, v in versions.items() if v}}

    def growth_for_each_pass(self) -> float | None:
        """Of the loop that grows most, over its last two doublings. None without a long loop."""
        rates = []
        for readings in self._memory.values():
            if len(readings) >= 3:
                *_, early, middle, late = readings
                passes = _FEWEST_PASSES * 2 ** (len(readings) - 3)
                grown = min(middle - early, (late - middle) / 2)
                rates.append((grown / passes if grown > _FLAT_BYTES else 0.0, late - readings[0]))
        if not rates:
            return None
        rate, in_all = max(rates)
        return 0.0 if rate and caches.is_mostly_cached(in_all) else rate

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        file, name = frame.f_code.co_filename, frame.f_code.co_name
        # An import may look at JAX's version for the sake of code that this workload never calls.
        if name == "<module>" and not file.startswith(("<", self._script or "<")):
            self._imports += 1
            frame.f_trace_lines = False
            return self._in_import
        if self._imports:
            return None
        self.python_calls += self.is_counting
        if file.startswith(self._others):
            if file.startswith(self._installed):
                self._packages.add(str(frame.f_globals.get("__name__")).partition(".")[0])
            return None
        return self._on_traced_line if self._is_traced(frame.f_back) else self._on_line

    def _in_import(self, frame: FrameType, event: str, arg: Any) -> Any:
        self._imports -= event == "return"
        return self._in_import

    def _on_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "line":
            line = frame.f_code.co_filename, frame.f_lineno
            passes = self._passes[line] = self._passes[line] + 1
            if self._counts and not (passes < _FEWEST_PASSES or passes & (passes - 1)):
                self._memory.setdefault(line, []).append(memory.settled_bytes())
                gc.freeze()  # Or each later reading would walk all of JAX.
            if self._counts and self.is_counting:
                self.lines_run += 1
                if self.lines_run >= MOST_LINES:
                    sys.settrace(None)
        return self._on_line

    def _on_traced_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        """Note a line without counting it: one JAX may trace a function more often than another."""
        if event == "line":
            self._passes[frame.f_code.co_filename, frame.f_lineno] += 0
        return self._on_traced_line

    def _is_traced(self, caller: FrameType | None) -> bool:
        """Whether JAX made this call. The nearest frame of own code knows, however deep it is."""
        while caller and not caller.f_code.co_filename.startswith(self._jax):
            if caller.f_trace in (self._on_line, self._on_traced_line):
                return bool(caller.f_trace == self._on_traced_line)
            caller = caller.f_back
        return caller is not None
