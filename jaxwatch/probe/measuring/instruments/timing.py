"""The timing of a warm call, in turns with the other side of a comparison."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from jaxwatch.probe.measuring import linux

Pause = Callable[[], None]

WARM_UP_SECONDS = 0.02
RUN_SECONDS = 0.05
TURN_SECONDS = 0.003
MIN_TURNS, MAX_TURNS = 3, 16
# A first call this long is its own timing, because more would add much to a script's run.
LONG_CALL_SECONDS = 0.2
_UNEVEN = 3


class Repeatable(Protocol):
    def restock(self) -> None: ...

    def call(self) -> object: ...


def warm_call_time(program: Repeatable, pause: Pause, seconds: float = RUN_SECONDS) -> float:
    """Time one call, from calls that take about so many seconds in all."""
    warm_up = WARM_UP_SECONDS * seconds / RUN_SECONDS
    is_slow = min(_call_times(program, warm_up)) > RUN_SECONDS
    turns, medians, waited = [], [], linux.seconds_without_a_core()
    for _ in range(1 if is_slow else round(MAX_TURNS * seconds / RUN_SECONDS)):
        pause()
        turns.append(_call_times(program, TURN_SECONDS))
        medians.append(statistics.median(turns[-1]))
        if len(medians) >= MIN_TURNS and sum(medians) > seconds:
            break
    waited = linux.seconds_without_a_core() - waited
    pause()
    # A mean over turns: a median would jump between a shared core's two speeds.
    return with_rare_costs(statistics.geometric_mean(medians), turns, waited)


def with_rare_costs(typical: float, turns: Sequence[Sequence[float]], waited: float) -> float:
    """The mean call in place of the typical one, where a few calls regularly cost far more.

    A median hides every tenth call, and a user does not. What the process has `waited` for a core
    is not its own cost.
    """
    mean = (sum(map(sum, turns)) - waited) / sum(map(len, turns))
    uneven = sum(statistics.fmean(turn) > _UNEVEN * typical for turn in turns)
    return mean if mean > _UNEVEN * typical and uneven > MIN_TURNS else typical


def _call_times(program: Repeatable, seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        program.restock()
        start = time.perf_counter()
        program.call()
        times.append(time.perf_counter() - start)
    return times
