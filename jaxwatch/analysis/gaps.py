"""One series over a row of points, and what each gap between its values calls for.

Two stored timings can differ twofold on the same code. So a timed difference is halved only
once its two ends, measured alternately, have confirmed it.
"""

import enum
import itertools
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxwatch.analysis.thresholds import UNMISTAKABLE, is_exact, ratio_of, threshold_for

Gap = tuple[int, int]
# After this many points without a value, a stretch counts as broken, and only its edges are sought.
MOST_BROKEN_TRIES = 8

_UNTRIED, _VALUE, _NO_VALUE = range(3)


class _Paired(enum.IntEnum):
    """What alternating measurement found on the narrowest gap around a point."""

    NOTHING_YET = 0
    FLAT = 1
    SMALL_STEP = 2  # Noise can hide it in the stored values.
    LARGE_STEP = 3


@dataclass(frozen=True)
class Wish:
    points: tuple[int, ...]  # One to measure, or two to measure alternately.
    size: float
    width: int


@dataclass(frozen=True)
class Change:
    gap: Gap
    values: tuple[float, float]
    is_sure: bool  # Exact, or confirmed.


class Gaps:
    def __init__(self, metric: str, jaxlibs: Sequence[str | None]) -> None:
        self._metric, self._jaxlibs, self._count = metric, jaxlibs, len(jaxlibs)
        self._is_exact = is_exact(metric)
        self._values = array("d", bytes(8 * self._count))
        self._states = bytearray(self._count)
        self._paired = bytearray(self._count)
        self._verdicts: dict[Gap, tuple[float, float] | None] = {}

    def is_tried(self, point: int) -> bool:
        return self._states[point] != _UNTRIED

    def record(self, point: int, value: float | None) -> None:
        """None for a failure, NaN for a skip."""
        if value is None or math.isnan(value):
            self._states[point] = _NO_VALUE
        else:
            self._states[point], self._values[point] = _VALUE, value

    def record_verdict(self, gap: Gap, confirmed: tuple[float, float] | None) -> None:
        """Wider gaps first. `confirmed` has the paired values of a step, if there is one."""
        if self._is_exact:  # Its stored values say it all.
            return
        low, high = gap
        self._verdicts[gap] = confirmed
        found = _Paired.FLAT
        if confirmed:
            found = _Paired.LARGE_STEP if UNMISTAKABLE.is_met(*confirmed) else _Paired.SMALL_STEP
        self._paired[low + 1 : high + 1] = bytes([found]) * (high - low)

    def wishes(self, first: int, last: int) -> Iterator[Wish]:
        """For each gap that touches the points from `first` to `last`."""
        return filter(None, itertools.starmap(self._wish, self._gaps(first, last)))

    def changes(self) -> Iterator[Change]:
        for gap in self._gaps(0, self._count - 1):
            if gap[0] < 0 or gap[1] == self._count:
                continue
            if confirmed := self._verdicts.get(gap):
                yield Change(gap, confirmed, True)
            elif gap not in self._verdicts and self._stands_out(*gap):
                yield Change(gap, (self._values[gap[0]], self._values[gap[1]]), self._is_exact)

    def _gaps(self, first: int, last: int) -> Iterator[Gap]:
        """From value to value. The first starts at -1, and the last ends past the last point."""
        low = self._states.rfind(_VALUE, 0, first)
        while low <= last:
            high = self._states.find(_VALUE, low + 1)
            high = self._count if high < 0 else high
            yield low, high
            low = high

    def _wish(self, low: int, high: int) -> Wish | None:
        if low < 0 or high == self._count:  # Where does it start or stop giving values?
            return self._halving(low, high, 0.0, only_edges=True)
        is_in_step = self._paired[high] >= _Paired.SMALL_STEP
        stored = self._values[low], self._values[high]
        if high - low == 1 and (self._is_exact or not (is_in_step or UNMISTAKABLE.is_met(*stored))):
            return None  # There is nothing to halve. `jaxwatch confirm` judges the lesser ones.
        if (low, high) in self._verdicts:
            confirmed = self._verdicts[low, high]
            return self._halving(low, high, size_of(*confirmed)) if confirmed else None
        if not (self._stands_out(low, high) or self._paired[high] == _Paired.SMALL_STEP):
            return None
        if self._is_exact or (is_in_step and UNMISTAKABLE.is_met(*stored)):
            halving = self._halving(low, high, size_of(*stored))
            if halving or self._is_exact:
                return halving
        return Wish((low, high), size_of(*stored), high - low)

    def _stands_out(self, low: int, high: int) -> bool:
        stored = self._values[low], self._values[high]
        is_fine = self._is_exact and self._jaxlibs[low] == self._jaxlibs[high]
        if self._paired[high] == _Paired.FLAT and not UNMISTAKABLE.is_met(*stored):
            return False
        return threshold_for(self._metric, same_jaxlib=is_fine).is_met(*stored)

    def _halving(self, low: int, high: int, size: float, only_edges: bool = False) -> Wish | None:
        inside = (_NO_VALUE, low + 1, high)
        if only_edges or self._states.count(*inside) >= MOST_BROKEN_TRIES:
            first, last = self._states.find(*inside), self._states.rfind(*inside)
            edges = [(low, first), (last, high)] if first >= 0 else []
            parts = [(start, end) for start, end in edges if start >= 0 and end < self._count]
        else:
            walls = [low]
            while (wall := self._states.find(_NO_VALUE, walls[-1] + 1, high)) >= 0:
                walls.append(wall)
            parts = list(itertools.pairwise([*walls, high]))
        start, end = max(parts, key=lambda part: part[1] - part[0], default=(0, 0))
        return Wish(((start + end) // 2,), size, end - start) if end - start > 1 else None


def size_of(before: float, after: float) -> float:
    """The same for a change and for its reverse."""
    return ratio_of(*sorted((before, after)))
