"""The timing of a warm call, in turns with the other side of a comparison."""

import statistics
import time
from collections.abc import Callable
from typing import Protocol

Pause = Callable[[], None]

WARM_UP_SECONDS = 0.02
RUN_SECONDS = 0.05
TURN_SECONDS = 0.003
MIN_TURNS, MAX_TURNS = 3, 16
# A first call this long is its own timing, because more would add much to a script's run.
LONG_CALL_SECONDS = 0.2


class Repeatable(Protocol):
    def restock(self) -> None: ...

    def call(self) -> object: ...


def warm_call_time(program: Repeatable, pause: Pause, seconds: float = RUN_SECONDS) -> float:
    """Time one call, from calls that take about so many seconds in all."""
    warm_up = WARM_UP_SECONDS * seconds / RUN_SECONDS
    is_slow = min(_call_times(program, warm_up)) > RUN_SECONDS
    medians = []
    for _ in range(1 if is_slow else round(MAX_TURNS * seconds / RUN_SECONDS)):
        pause()
        medians.append(statistics.median(_call_times(program, TURN_SECONDS)))
        if len(medians) >= MIN_TURNS and sum(medians) > seconds:
            break
    pause()
    # A mean over turns: a median would jump between a shared core's two speeds.
    return statistics.geometric_mean(medians)


def _call_times(program: Repeatable, seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        program.restock()
        start = time.perf_counter()
        program.call()
        times.append(time.perf_counter() - start)
    return times
