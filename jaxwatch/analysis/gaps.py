"""One series over a row of points, and what each gap between its values calls for.

A timed difference is halved only once its two ends, measured alternately, have confirmed it.
"""

import enum
import itertools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxwatch.analysis.halving import Gap, next_point, untried_gaps
from jaxwatch.metrics import Threshold, ratio_of
from jaxwatch.model import Build, Comparison, Pair, Series, Verdict

# After this many points without a value, a stretch counts as broken, and only its edges are sought.
MOST_BROKEN_TRIES = 8
# More than noise can do to values that no pair joins: a shared core's speed varies about twofold.
UNMISTAKABLE = Threshold(3.0)

_UNTRIED, _VALUE, _NO_VALUE = range(3)


class _Paired(enum.IntEnum):
    """What alternating measurement found on the narrowest gap around a point."""

    NOTHING_YET = 0
    FLAT = 1
    SMALL_STEP = 2  # Noise can hide it in the stored values.
    LARGE_STEP = 3


@dataclass(frozen=True)
class Candidate:
    """A measurement that a gap calls for."""

    points: tuple[int, ...]  # One to measure, or two to measure alternately.
    size: float
    width: int


class Gaps:
    """What is known of one series at each of a row of builds."""

    def __init__(self, series: Series, builds: Sequence[Build]) -> None:
        self._series, self._builds, self._count = series, builds, len(builds)
        self._is_exact = series.metric.is_exact
        self._values = array("d", bytes(8 * self._count))
        self._states = bytearray(self._count)
        self._paired = bytearray(self._count)
        self._verdicts: dict[Gap, Comparison | None] = {}

    def is_tried(self, point: int) -> bool:
        return self._states[point] != _UNTRIED

    def value(self, point: int) -> float:
        return self._values[point]

    def nearest_value(self, point: int) -> int | None:
        """The nearest other point that has one."""
        sides = self._states.rfind(_VALUE, 0, point), self._states.find(_VALUE, point + 1)
        return min((p for p in sides if p >= 0), key=lambda p: abs(p - point), default=None)

    def record(self, point: int, value: float | None) -> None:
        if value is None:
            self._states[point] = _NO_VALUE
        else:
            self._states[point], self._values[point] = _VALUE, value

    def record_verdict(self, gap: Gap, confirmed: Comparison | None) -> None:
        """Notes whether pairs across a gap confirmed a step. Give the wider gaps first."""
        if self._is_exact:  # Its stored values say it all.
            return
        low, high = gap
        self._verdicts[gap] = confirmed
        found = _Paired.FLAT
        if confirmed:
            is_large = UNMISTAKABLE.is_met(*confirmed.values)
            found = _Paired.LARGE_STEP if is_large else _Paired.SMALL_STEP
        self._paired[low + 1 : high + 1] = bytes([found]) * (high - low)

    def candidates(self, first: int, last: int) -> Iterator[Candidate]:
        """What to measure in each gap that touches the points from `first` to `last`."""
        return filter(None, itertools.starmap(self._candidate, self._gaps(first, last)))

    def changes(self) -> Iterator[tuple[Gap, Comparison]]:
        """The steps between neighbouring values: from pairs, or else from the stored values."""
        for gap in self._gaps(0, self._count - 1):
            if gap[0] < 0 or gap[1] == self._count:
                continue
            if confirmed := self._verdicts.get(gap):
                yield gap, confirmed
            elif gap not in self._verdicts and self._stands_out(*gap):
                base, head = (self._builds[point] for point in gap)
                old, new = (self._values[point] for point in gap)
                verdict: Verdict = "regression" if new > old else "improvement"
                step = Comparison(self._series, base, head, verdict, old, new, ratio_of(old, new))
                yield gap, step

    def _gaps(self, first: int, last: int) -> Iterator[Gap]:
        """From value to value. The first starts at -1, and the last ends past the last point."""
        low = self._states.rfind(_VALUE, 0, first)
        while low <= last:
            high = self._states.find(_VALUE, low + 1)
            high = self._count if high < 0 else high
            yield low, high
            low = high

    def _candidate(self, low: int, high: int) -> Candidate | None:
        if low < 0 or high == self._count:  # Where does it start or stop giving values?
            return self._halving(low, high, 0.0, only_edges=True)
        is_in_step = self._paired[high] >= _Paired.SMALL_STEP
        stored = self._values[low], self._values[high]
        if high - low == 1 and (self._is_exact or not (is_in_step or UNMISTAKABLE.is_met(*stored))):
            return None  # There is nothing to halve. `jaxwatch confirm` judges the lesser ones.
        if (low, high) in self._verdicts:
            confirmed = self._verdicts[low, high]
            return self._halving(low, high, _fold(confirmed.values)) if confirmed else None
        if not (self._stands_out(low, high) or self._paired[high] == _Paired.SMALL_STEP):
            return None
        if self._is_exact or (is_in_step and UNMISTAKABLE.is_met(*stored)):
            halving = self._halving(low, high, _fold(stored))
            if halving or self._is_exact:
                return halving
        return Candidate((low, high), _fold(stored), high - low)

    def _stands_out(self, low: int, high: int) -> bool:
        stored = self._values[low], self._values[high]
        is_fine = self._is_exact and self._builds[low].shares_jaxlib_with(self._builds[high])
        if self._paired[high] == _Paired.FLAT and not UNMISTAKABLE.is_met(*stored):
            return False
        return self._series.metric.threshold(same_jaxlib=is_fine).is_met(*stored)

    def _halving(
        self, low: int, high: int, size: float, only_edges: bool = False
    ) -> Candidate | None:
        inside = (_NO_VALUE, low + 1, high)
        if only_edges or self._states.count(*inside) >= MOST_BROKEN_TRIES:
            first, last = self._states.find(*inside), self._states.rfind(*inside)
            edges = [(low, first), (last, high)] if first >= 0 else []
            parts = [(start, end) for start, end in edges if start >= 0 and end < self._count]
        else:
            broken = [low]
            while (point := self._states.find(_NO_VALUE, broken[-1] + 1, high)) >= 0:
                broken.append(point)
            parts = untried_gaps(low, high, broken)
        found = next_point(parts)
        return found and Candidate(found[:1], size, found[1])


def _fold(values: Pair) -> float:
    return ratio_of(*sorted(values))
