"""The numbers by which the site's data refers to a timeline's revisions, rows and changes."""

import bisect
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxwatch.model import Build, Comparison, Series
from jaxwatch.report.regressions.listing import Case, Entry
from jaxwatch.report.site import kinds
from jaxwatch.store.timelines import Row, Timeline

_SAME_COUNT = 0.02  # Machines that differ by no more than this count the same thing.


@dataclass(frozen=True, slots=True)
class Change:
    """A difference in one row, with the regression that it begins."""

    number: int
    row: int
    found: Comparison
    is_creep: bool
    case: Case | None
    is_replaced: bool  # By a newer version's account of the same two revisions.


class Layout:
    """Numbers the revisions, rows and changes of one timeline, in the order of the site."""

    def __init__(self, timeline: Timeline, entries: Sequence[Entry]) -> None:
        self.timeline = timeline
        self.entries = [entry for entry in entries if entry[0].timeline is timeline]
        cases = {id(case.start): case for entry in self.entries for case in entry}
        self.rows = _in_drawing_order([row for row in timeline.rows if _has_news(row)])
        self.position = {build.commit: index for index, build in enumerate(timeline.builds)}
        self.labels = [build.label for build in timeline.builds]
        self.changes: list[Change] = []
        self.changes_by_row: dict[int, list[Change]] = defaultdict(list)
        for index, row in enumerate(self.rows):
            for found, regression in row.history.changes():
                is_creep = bool(regression and regression.shape == "creep")
                state = (is_creep, cases.get(id(found)), timeline.is_replaced(found, row))
                self.changes.append(Change(len(self.changes), index, found, *state))
                self.changes_by_row[index].append(self.changes[-1])
        self._numbers = {id(change.found): change.number for change in self.changes}
        self._row_numbers = {id(row.series): index for index, row in enumerate(self.rows)}
        # By the newest version, since a frozen one no longer says how it was measured.
        self._benchmarks = {r.series.name: kinds.benchmark_of(r.series) for r in self.rows[::-1]}

    def at(self, build: Build) -> int:
        return self.position[build.commit]

    def number_of(self, change: Comparison) -> int:
        return self._numbers[id(change)]

    def row_of(self, series: Series) -> int:
        return self._row_numbers[id(series)]

    def benchmark_of(self, series: Series) -> str:
        return self._benchmarks.get(series.name) or kinds.benchmark_of(series)

    def steps_of(self, row: int) -> Iterator[Change]:
        """Yield a row's changes, with a newer version's in the place of each that it replaced."""
        for change in self.changes_by_row[row]:
            yield from self._in_place_of(change) if change.is_replaced else [change]

    def last_with(self, case: Case) -> int:
        """Return the position of the last revision that is known to have a regression."""
        is_over_there = not case.is_open and not case.fixed_by_release
        return self.at(case.regression.until) - is_over_there

    def level(self, row: int, build: Build) -> float:
        """Return the one value that all pages give a row at a revision."""
        levels = self.rows[row].levels
        point = bisect.bisect_left(levels.points, self.at(build), key=self.at)
        return shown_value(self.rows[row], build, float(levels.values[point]))

    @functools.cached_property
    def versions(self) -> dict[str, list[tuple[int, Row]]]:
        """By a series' name, its rows with their numbers, the newest version first."""
        by_name = itertools.groupby(enumerate(self.rows), lambda item: item[1].series.name)
        return {name: list(rows) for name, rows in by_name}

    @functools.cached_property
    def install_failures(self) -> dict[str, str]:
        """By commit, where no machine could install it."""
        notes = ((each.commit, each.notes.get("install_failure")) for each in self.timeline.results)
        builds = self.timeline.builds
        return {c: why for c, why in notes if why and not builds[self.position[c]].packages}

    def _in_place_of(self, replaced: Change) -> list[Change]:
        low, high = self.at(replaced.found.base), self.at(replaced.found.head)
        return [
            change
            for number, _ in self.versions[replaced.found.series.name]
            if number < replaced.row
            for change in self.changes_by_row[number]
            if not change.is_replaced and low < self.at(change.found.head) <= high
        ]


def shown_value(row: Row, build: Build, level: float) -> float:
    """Return a level as the pages show it. A count is one that was counted, wherever that fits."""
    if row.series.metric.is_exact:
        counts = (own[build.commit].value for own in row.stored.values() if build.commit in own)
        near = [c for c in counts if c is not None and math.isclose(c, level, rel_tol=_SAME_COUNT)]
        level = min(near, key=lambda count: abs(count - level), default=level)
    return rounded(level)


def rounded(value: float) -> float:
    """A count stays whole."""
    return int(value) if float(value).is_integer() else float(f"{value:.6g}")


def _has_news(row: Row) -> bool:
    """False for one that was only ever skipped, such as device memory on a CPU."""
    return bool(row.levels.points) or any(each.failure for each in row.gaps().values())


def _in_drawing_order(rows: Sequence[Row]) -> list[Row]:
    """By metric and benchmark, with each frozen row under the row that replaced it."""
    first_seen = {name: i for i, name in enumerate(dict.fromkeys(row.series.name for row in rows))}

    def order(row: Row) -> tuple[int, str, str, int, int]:
        series, metric = row.series, row.series.metric
        return metric.place, metric.name, series.benchmark, first_seen[series.name], row.age

    return sorted(rows, key=order)
