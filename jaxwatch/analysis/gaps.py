"""What a backfill should measure between two points at which one series has values.

How the two differ is the record's to say. A timed difference is halved only once pairs show it.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from jaxwatch.analysis.halving import Gap, next_point, untried_gaps
from jaxwatch.analysis.levels import Levels
from jaxwatch.model import Comparison

# After this many points without a value, a stretch counts as broken, and only its edges are sought.
MOST_BROKEN_TRIES = 8

_UNTRIED, _VALUE, _NO_VALUE = range(3)


@dataclass(frozen=True)
class Candidate:
    """A measurement that a gap calls for."""

    points: tuple[int, ...]  # One to measure, or two to measure alternately.
    size: float  # Of the change, as in `Comparison.size`.
    width: int


class Gaps:
    """The points of a range at which one series has been tried, and the gaps between its values."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._states = bytearray(count)
        self._compared: set[Gap] = set()  # Asked for once, whether or not that gave an answer.
        self._levels: Levels | None = None
        self._level_at: dict[int, int] = {}  # By point of the range, its point in the levels.
        self._confirmed_steps: list[Gap] = []

    def is_tried(self, point: int) -> bool:
        return self._states[point] != _UNTRIED

    def nearest_value(self, point: int) -> int | None:
        """Return the nearest other point that has a value."""
        sides = self._states.rfind(_VALUE, 0, point), self._states.find(_VALUE, point + 1)
        return min((p for p in sides if p >= 0), key=lambda p: abs(p - point), default=None)

    def note_tried(self, point: int, has_value: bool) -> None:
        """Note that some machine has measured a point. One value there is enough."""
        if self._states[point] != _VALUE:
            self._states[point] = _VALUE if has_value else _NO_VALUE

    def note_compared(self, gap: Gap) -> None:
        self._compared.add(gap)

    def take_levels(self, levels: Levels, points: Mapping[str, int]) -> None:
        """Take what the record now says of the series. `points` are the range's, by commit."""
        own = [points[build.commit] for build in levels.points]
        self._levels, self._level_at = levels, {point: index for index, point in enumerate(own)}
        self._confirmed_steps = [
            (own[low], own[high])
            for low, high in levels.edges()
            if any(link.is_step for link in levels.links(low, high))
        ]

    def candidates(self, first: int, last: int) -> Iterator[Candidate]:
        """Yield what to measure in each gap that touches the points from `first` to `last`."""
        return filter(None, itertools.starmap(self._candidate, self._gaps(first, last)))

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
        if not (self._levels and {low, high} <= self._level_at.keys()):
            return None  # A result from other packages has been set aside since.
        found = self._levels.between(self._level_at[low], self._level_at[high])
        if found.is_step and (halving := self._halving(low, high, found.size)):
            return halving
        is_settled = found.evidence in ("exact", "pairs") or (low, high) in self._compared
        if is_settled or not self._may_hold_a_step(low, high, found):
            return None
        return Candidate((low, high), found.size, high - low)

    def _may_hold_a_step(self, low: int, high: int, found: Comparison) -> bool:
        """Return whether a gap that was never compared directly is worth a comparison."""
        if found.ratio is None or found.is_step:
            return True
        if any(start <= low and high <= end for start, end in self._confirmed_steps):
            # The step is here or beside it, and the noise of a chain can hide half of a small one.
            least = found.metric.threshold(found.base.shares_jaxlib_with(found.head)).ratio
            return found.size >= math.log(least) / 2
        return found.metric.threshold(same_jaxlib=False).is_met(*found.values)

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
