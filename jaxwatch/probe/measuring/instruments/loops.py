"""A script's own timing loops. Each counts by the cost of one call, however many it makes."""

import contextlib
import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_MOST_AT_ONE_PLACE = 20  # Later ones share the last name.


class Loops:
    """Listens to `timeit` from its creation on. `on_loop` is told when one begins and ends."""

    def __init__(self, on_loop: Callable[[bool], None] = lambda _: None) -> None:
        self.best: dict[str, float] = {}  # Seconds for a call, by the loop's name.
        # Of the loops that chose their own number of calls.
        self.open_ended_spans: list[tuple[float, float]] = []
        self._timers: Counter[str] = Counter()
        self._on_loop, self._chooses = on_loop, False
        self._timeit, autorange = timeit.Timer.timeit, timeit.Timer.autorange

        def timed(timer: timeit.Timer, number: int = timeit.default_number) -> float:  # type: ignore[attr-defined]
            return self.run(timer, number, self._name_of(timer), self._chooses)

        def choose(*arguments: Any, **options: Any) -> Any:
            self._chooses = True  # Any later loop may use the number that this one finds.
            return autorange(*arguments, **options)

        for name, method in (("timeit", timed), ("autorange", choose)):
            setattr(timeit.Timer, name, method)

    def run(self, timer: timeit.Timer, number: int, name: str, is_open_ended: bool) -> float:
        with self._looping(is_open_ended):
            seconds = self._timeit(timer, number)
        if number and seconds > 0:
            self.best[name] = min(seconds / number, self.best.get(name, seconds))
        return seconds

    def _name_of(self, timer: timeit.Timer) -> str:
        """Its place, with a number where that line has timed something else, as a helper does."""
        place, names = _place_of_caller(), vars(timer).setdefault("jaxwatch_names", {})
        if place not in names:
            self._timers[place] = count = min(self._timers[place] + 1, _MOST_AT_ONE_PLACE)
            names[place] = place + f" #{count}" * (count > 1)
        return str(names[place])

    @contextlib.contextmanager
    def _looping(self, is_open_ended: bool) -> Iterator[None]:
        start = time.perf_counter()
        self._on_loop(True)
        try:
            yield
        finally:
            self._on_loop(False)
            self.open_ended_spans += [(start, time.perf_counter())] * is_open_ended


def _place_of_caller() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename in (__file__, timeit.__file__):
        frame = frame.f_back
    return f"timeit at {Path(frame.f_code.co_filename).name}, line {frame.f_lineno}"
