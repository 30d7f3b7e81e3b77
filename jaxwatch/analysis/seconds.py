"""What an upgrade does to one run, in seconds: what is paid once, and what for each step."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from jaxwatch.analysis import paired
from jaxwatch.analysis.conclusion import FELT
from jaxwatch.model import Pair

_REAL_RATIO = 1.2  # Two parts must each move by this much to have a break-even.
# So many pairs show a direction by going one way, and so many if they also agree closely.
_ENOUGH_PAIRS, _ENOUGH_CLOSE_PAIRS = 5, 3
_DISTURBED = 1.25  # Of a side's quickest run.
_OF_THE_RUN = 0.05  # Watching a run moves it by about as much.


@dataclass(frozen=True)
class Run:
    """The seconds of one side's run."""

    once: float
    repeated: float
    calls: int  # Of the costliest repeated program.

    @property
    def whole(self) -> float:
        return self.once + self.repeated

    @property
    def each_call(self) -> float:
        return self.repeated / max(self.calls, 1)


@dataclass(frozen=True)
class Seconds:
    """One workload's runs on two sides, a pair at a time."""

    workload: str
    pairs: Sequence[tuple[Run, Run]]
    program: str = ""  # The costliest repeated one. A case has none, and is called itself.
    is_sampled: bool = False  # Whether the runs were stopped before their end.
    accounted: float | None = None  # The part of the difference that was measured piece by piece.
    confirmed: float = 0.0  # The seconds that confirmed changes add to the run.
    helpers: int = 0  # How many of JAX's own small programs it compiles, and their seconds.
    of_helpers: Pair = (0.0, 0.0)

    @property
    def once(self) -> Pair:
        return self._medians("once")

    @property
    def repeated(self) -> Pair:
        return self._medians("repeated")

    @property
    def whole(self) -> Pair:
        return self.once[0] + self.repeated[0], self.once[1] + self.repeated[1]

    @property
    def direction(self) -> Literal["slower", "faster"] | None:
        """Which way the whole run went, or None if its difference may be noise."""
        rise, least = self.whole[1] - self.whole[0], _OF_THE_RUN * min(self.whole)
        if abs(rise) <= least:
            return None
        found = paired.estimate([(old.whole, new.whole) for old, new in self.pairs])
        near, far = sorted(math.log(end) * math.copysign(1, rise) for end in found.interval)
        is_seen = near > 0 and found.pairs >= (
            _ENOUGH_CLOSE_PAIRS if near > far / 2 else _ENOUGH_PAIRS
        )
        if is_seen or (abs(self.confirmed) > least and self.confirmed / rise >= 1 / 2):
            return "slower" if rise > 0 else "faster"
        return None

    @property
    def each_call(self) -> Pair:
        return self._medians("each_call")

    @property
    def calls(self) -> tuple[int, int]:
        before, after = self._medians("calls")
        return round(before), round(after)

    @property
    def break_even(self) -> float | None:
        """At how many calls the two sides cost the same, if one starts slower and steps faster."""
        start, step = (self._sure_rise(part) for part in ("once", "each_call"))
        is_one_job = self.calls[0] == self.calls[1] > 0
        is_trade = start * step < 0 and _is_felt(start)
        return -start / step if is_one_job and is_trade else None

    def _medians(self, part: str) -> Pair:
        before, after = (
            statistics.median(getattr(run, part) for run in side)
            for side in zip(*self.pairs, strict=True)
        )
        return before, after

    def _sure_rise(self, part: str) -> float:
        """0 unless the part moved by enough, and the same way in every pair."""
        before, after = self._medians(part)
        ways = {getattr(old, part) < getattr(new, part) for old, new in self.pairs}
        is_sure = len(ways) == 1 and max(before, after) >= _REAL_RATIO * min(before, after)
        return after - before if is_sure else 0.0


def undisturbed(pairs: Sequence[tuple[Run, Run]]) -> list[tuple[Run, Run]]:
    """The pairs that no burst of noise has slowed, or all if none is left.

    Such a burst can last for most of a few runs, and then moves their median.
    """
    old, new = (_DISTURBED * min(run.whole for run in side) for side in zip(*pairs, strict=True))
    return [(a, b) for a, b in pairs if a.whole <= old and b.whole <= new] or list(pairs)


def _is_felt(seconds: float) -> bool:
    return abs(seconds) >= FELT["seconds"]
