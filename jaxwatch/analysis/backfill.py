"""Decides what a backfill measures next.

First the ends and both sides of each jaxlib switch. Then the middles of the gaps that differ,
largest change first, and for the series that differ. Then, if asked, the widest gaps.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from jaxwatch.analysis.gaps import Gaps
from jaxwatch.analysis.halving import Gap
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.model import Build, Comparison

Points = tuple[int, ...]
# Gives what the record now holds of the series with these names, on the plan's builds.
Histories = Callable[[Collection[str]], Mapping[str, SeriesHistory]]


@dataclass(frozen=True)
class Job:
    """An order to measure some series at one point, or to compare them across one gap."""

    points: Points  # One to measure and store, or two to measure alternately.
    series: tuple[str, ...]
    purpose: Literal["anchor", "halve", "confirm", "fill"]


@dataclass(frozen=True)
class Goal:
    """Says when a plan is done."""

    follows_changes: bool = True
    fills: bool = False
    most_points: float = math.inf  # With those that have results already.


@dataclass
class _Wanted:
    """The series that call for one measurement, and how many more their search may take."""

    halvings_left: int
    series: set[str] = field(default_factory=set)


class Plan:
    """Hands out a backfill's jobs, any number at a time.

    Tell it what was tried before with `note_tried`. Then `take` jobs, and `finish` each once its
    results are in the record.
    """

    def __init__(
        self, builds: Sequence[Build], series: Iterable[str], goal: Goal, histories: Histories
    ) -> None:
        self._goal, self._count, self._histories = goal, len(builds), histories
        self._points = {build.commit: point for point, build in enumerate(builds)}
        self._series = {name: Gaps(self._count) for name in series}
        self._touched: set[int] = set()
        self._tries = [0] * self._count  # Of how many series, at each point.
        self._complete = 0
        switches = [i for i in range(1, self._count) if builds[i - 1].jaxlib != builds[i].jaxlib]
        sides = [side for i in switches for side in (i - 1, i)] if goal.follows_changes else []
        self._anchors = deque(dict.fromkeys([0, self._count - 1, *sides]))
        self._running: list[Job] = []
        self._is_anchored = self._has_values = False
        self._wanted: dict[Points, _Wanted] = {}
        self._halvings_left = 0
        self._largest_first: list[tuple[float, int, Points]] = []
        self._widest_first: list[tuple[int, int, int]] | None = None
        self.is_cut_short = False  # Whether `most_points` refused more than filling.

    @property
    def touched(self) -> int:
        return len(self._touched)

    def note_tried(self, point: int, has_value: Mapping[str, bool]) -> None:
        """Note that these series were measured at a point, and which of them gave a value."""
        for name, is_valued in has_value.items():
            gaps = self._series[name]
            if not gaps.is_tried(point):
                self._tries[point] += 1
                self._complete += self._tries[point] == len(self._series)
                self._touched.add(point)
            gaps.note_tried(point, is_valued)
            self._has_values |= is_valued

    def take(self) -> Job | None:
        """Return the next job, or None when all is done or it depends on a running one."""
        if self._running and not self._has_values:  # The others need one to be compared with.
            return None
        job = self._anchor()
        if not job and not self._is_running("anchor"):
            if not self._is_anchored:
                self._is_anchored = True
                self._reconsider(self._series, 0, self._count - 1)
            job = self._largest_change()
            if not job and self._goal.fills and not self._is_running("halve", "confirm"):
                job = self._widest_gap()
        if job:
            self._running.append(job)
            self._touched.update(job.points)
        return job

    def partners(self, job: Job) -> dict[int, list[str]]:
        """Return the points that a job's last point is compared with, each with its series."""
        found: dict[int, list[str]] = {}
        for name in job.series:
            is_gap = len(job.points) == 2
            partner = job.points[0] if is_gap else self._series[name].nearest_value(job.points[0])
            if partner is not None:
                found.setdefault(partner, []).append(name)
        return found

    def finish(self, job: Job, with_values: Collection[str]) -> None:
        """End a job. A series that gave no value counts as failed, and is not asked for again."""
        self._running.remove(job)
        first, last = job.points[0], job.points[-1]
        if job.purpose == "confirm":
            for name in job.series:
                self._series[name].note_compared((first, last))
        else:
            self.note_tried(first, {name: name in with_values for name in job.series})
        self._reconsider(job.series, first, last)

    def jobs_left(self) -> int:
        """Estimate how many jobs remain. That grows when a gap holds several changes."""
        wanted = len(self._anchors) + self._halvings_left
        if self._goal.fills:
            wanted = self._count - self._complete - len(self._running)
        affordable = max(0, self._goal.most_points - self.touched)
        return len(self._running) + int(min(max(wanted, 0), affordable))

    def changes(self) -> list[tuple[Gap, Comparison]]:
        """Return the record's steps in the range, and what may be one, each with its gap."""
        return [
            ((self._points[change.base.commit], self._points[change.head.commit]), change)
            for history in self._histories(self._series).values()
            for change in history.differences()
        ]

    def _anchor(self) -> Job | None:
        while self._anchors:
            point = self._anchors.popleft()
            if missing := self._missing(point):
                if self._can_afford(point):
                    return Job((point,), missing, "anchor")
                self.is_cut_short = True
        return None

    def _largest_change(self) -> Job | None:
        while self._largest_first:
            _, width, points = heapq.heappop(self._largest_first)
            if not (wanted := self._wanted.pop(points, None)):
                continue
            self._halvings_left -= wanted.halvings_left
            still = tuple(sorted(name for name in wanted.series if self._wants(name, points)))
            if not still:
                continue
            if len(points) == 1 and self._can_afford(points[0]):
                return Job(points, still, "halve")
            # Confirming a wide gap is of use only if it can be halved afterwards.
            if len(points) == 2 and (width == -1 or self._can_afford(sum(points) // 2)):
                return Job(points, still, "confirm")
            self.is_cut_short = True
        return None

    def _widest_gap(self) -> Job | None:
        if self._widest_first is None:
            walls = [point for point, tries in enumerate(self._tries) if tries == len(self._series)]
            self._widest_first = sorted((a - b, a, b) for a, b in itertools.pairwise(walls))
        while self._widest_first and self._widest_first[0][0] < -1:
            _, low, high = self._widest_first[0]
            if not self._can_afford(middle := (low + high) // 2):
                break
            heapq.heapreplace(self._widest_first, (low - middle, low, middle))
            heapq.heappush(self._widest_first, (middle - high, middle, high))
            if missing := self._missing(middle):
                return Job((middle,), missing, "fill")
        return None

    def _reconsider(self, names: Collection[str], first: int, last: int) -> None:
        """Ask the record about these series again, and queue what their gaps there call for."""
        if not (self._is_anchored and self._goal.follows_changes):
            return
        for name, history in self._histories(names).items():
            self._series[name].take_levels(history.levels, self._points)
            for candidate in self._series[name].candidates(first, last):
                if candidate.points not in self._wanted:
                    self._wanted[candidate.points] = _Wanted(
                        max(1, (candidate.width - 1).bit_length())
                    )
                    self._halvings_left += self._wanted[candidate.points].halvings_left
                self._wanted[candidate.points].series.add(name)
                heapq.heappush(
                    self._largest_first, (-candidate.size, -candidate.width, candidate.points)
                )

    def _wants(self, name: str, points: Points) -> bool:
        """Return whether a series still calls for these points. Its gap may be split by now."""
        if any(job.points == points and name in job.series for job in self._running):
            return False
        candidates = self._series[name].candidates(points[0], points[0])
        return any(candidate.points == points for candidate in candidates)

    def _missing(self, point: int) -> tuple[str, ...]:
        return tuple(name for name, gaps in self._series.items() if not gaps.is_tried(point))

    def _can_afford(self, point: int) -> bool:
        return point in self._touched or self.touched < self._goal.most_points

    def _is_running(self, *purposes: str) -> bool:
        return any(job.purpose in purposes for job in self._running)
