"""Where Python spends its time or its calls, as stacks of function names. It imports no JAX."""

import bisect
import contextlib
import sys
import sysconfig
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

_INTERVAL_SECONDS = 0.0002
_TOOL = 4  # One of the numbers that sys.monitoring leaves free.
_PROBE, _STANDARD = f"{Path(__file__).parents[2]}/", sysconfig.get_path("stdlib")
# In these, Python only waits for XLA.
_WAITING = ("block_until_ready", "try_to_block", "backend_compile", "backend_compile_and_load")
_EXECUTING = "ExecuteReplicated.__call__"

# Addresses of code objects, the innermost first. Hashing the objects would take far longer.
_Codes = tuple[int, ...]


class Stacks:
    """A call into Python's own library counts for its caller."""

    def __init__(self, with_imports: bool = False) -> None:
        self._with_imports = with_imports
        self._names: dict[int, str] = {}
        self._code: dict[int, CodeType] = {}  # It also keeps an address from being used again.
        self._costs: dict[_Codes, float] = defaultdict(float)
        self._samples: list[tuple[float, _Codes, float]] = []  # Moment, stack and cost.
        self._seen: dict[_Codes, _Codes] = {}  # So that a long run keeps each stack once.

    @contextlib.contextmanager
    def sampling(self) -> Iterator[None]:
        """Unlike a profiler's hooks, samples do not inflate small functions, and see callbacks."""
        done, interval = threading.Event(), sys.getswitchinterval()
        thread = threading.Thread(target=self._sample, args=(done,), daemon=True)
        sys.setswitchinterval(_INTERVAL_SECONDS)
        with self._noting_each_function():
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join()
                sys.setswitchinterval(interval)

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        # Nested transformations call from a hundred frames deep, too many to walk each time.
        running: dict[FrameType | None, _Codes] = {}

        def count(frame: FrameType, event: str, _: object) -> None:
            if event == "call":
                callers = running.get(frame.f_back) or self._codes(frame.f_back)
                running[frame] = codes = (self._noted(frame), *callers)
                self._costs[codes] += 1
            elif event == "return":
                running.pop(frame, None)

        sys.setprofile(count)
        try:
            yield
        finally:
            sys.setprofile(None)

    def answer(self, repetitions: int = 1) -> dict[str, Any]:
        return self._folded(self._costs, repetitions)

    def answer_within(self, spans: Iterable[tuple[float, float]]) -> dict[str, Any]:
        """Of the samples between each start and end."""
        moments = [moment for moment, _, _ in self._samples]
        costs: dict[_Codes, float] = defaultdict(float)
        for span in spans:
            for _, codes, cost in self._samples[slice(*(bisect.bisect(moments, t) for t in span))]:
                costs[codes] += cost
        return self._folded(costs) | {"total": sum(costs.values())}

    def _folded(self, costs: dict[_Codes, float], repetitions: int = 1) -> dict[str, Any]:
        folded: dict[tuple[str, ...], float] = defaultdict(float)
        for codes, cost in costs.items():
            names = tuple(filter(None, map(self._names.__getitem__, reversed(codes))))
            innermost = self._code[codes[0]].co_name
            is_waiting = names and (names[-1].endswith(_EXECUTING) or innermost in _WAITING)
            is_import = any(name.startswith("import ") for name in names)
            if names and not is_waiting and (self._with_imports or not is_import):
                folded[names] += cost / repetitions
        return {"stacks": list(folded.items()), "called": sorted(set(self._names.values()))}

    def _sample(self, done: threading.Event) -> None:
        main, last = threading.main_thread().ident, time.perf_counter()
        while not done.wait(_INTERVAL_SECONDS):
            frames, now = sys._current_frames(), time.perf_counter()
            # XLA runs callbacks on threads of its own, while the main one waits.
            foreign = [f for ident, f in frames.items() if ident != main and _is_foreign(f)]
            codes = self._codes(foreign[0] if foreign else frames[main or 0])
            self._costs[codes] += now - last
            self._samples.append((now, self._seen.setdefault(codes, codes), now - last))
            last = now

    def _codes(self, frame: FrameType | None) -> _Codes:
        codes = []
        while frame:
            codes.append(self._noted(frame))
            frame = frame.f_back
        return tuple(codes)

    def _noted(self, frame: FrameType) -> int:
        if (address := id(frame.f_code)) not in self._names:
            self._code[address], self._names[address] = frame.f_code, _name_of(frame)
        return address

    @contextlib.contextmanager
    def _noting_each_function(self) -> Iterator[None]:
        """Samples miss a quick function, which must not pass for a new one on the other side."""
        if not (monitoring := getattr(sys, "monitoring", None)):  # Before Python 3.12.
            yield
            return

        def on_start(*_: object) -> object:
            self._noted(sys._getframe(1))
            return monitoring.DISABLE

        monitoring.use_tool_id(_TOOL, "jaxwatch")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, on_start)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)
        try:
            yield
        finally:
            monitoring.set_events(_TOOL, 0)
            monitoring.free_tool_id(_TOOL)


def _is_foreign(frame: FrameType) -> bool:
    while frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename != threading.__file__


def _name_of(frame: FrameType) -> str:
    """The same in every release that has the function. Empty for one that says nothing."""
    code, module = frame.f_code, frame.f_globals.get("__name__")
    file = code.co_filename
    is_standard = file.startswith(_STANDARD) and "site-packages" not in file
    if is_standard or file.startswith(("<", _PROBE)) or code.co_name.endswith(("comp>", "expr>")):
        return ""
    name = getattr(code, "co_qualname", code.co_name).replace(".<locals>", "")
    if module in ("__main__", "jaxwatch_case"):
        return f"{Path(file).name}" if name == "<module>" else f"{name} in {Path(file).name}"
    return f"import {module}" if name == "<module>" else f"{module}.{name}"
