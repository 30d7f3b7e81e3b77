"""Matches regressions among JAX's commits with those among its releases, so that both agree.

The commits know where a regression came from. The releases, which go on being measured, often
know what became of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from jaxwatch.analysis.regressions import recovery
from jaxwatch.analysis.shares import LITTLE
from jaxwatch.model import Build, Comparison, Line, Regression, Series
from jaxwatch.report.site.links import place_of
from jaxwatch.store.timelines import Row, Timeline


@dataclass(frozen=True)
class OnMain:
    """The step on JAX's main branch that makes up a release's regression, or a good part of it."""

    timeline: Timeline
    step: Comparison
    share: float  # Of the logarithm of the release's ratio.

    @property
    def is_most(self) -> bool:
        return self.share >= 0.5

    @property
    def commit(self) -> str | None:
        """The one commit that brought it, unless unmeasured ones before it may have."""
        is_pinned = self.timeline.is_pinned(self.step)
        return self.step.cause.commit or (self.step.head.commit if is_pinned else None)


class TwoLines:
    """The matches between the two lines, for each back end and architecture that has both."""

    def __init__(self, timelines: Sequence[Timeline]) -> None:
        self._steps: dict[int, list[OnMain]] = defaultdict(list)  # By a release's regression.
        self._fixes: dict[int, Build] = {}  # By a commit's regression.
        for commits in (each for each in timelines if each.line is Line.UPSTREAM):
            place = place_of(commits) | {"line": Line.RELEASES.value}
            for releases in (each for each in timelines if place_of(each) == place):
                self._match(commits, releases)

    def on_main(self, regression: Regression) -> OnMain | None:
        """Return the largest step among the commits that is a good part of a release's rise."""
        parts = (each for each in self._steps.get(id(regression), ()) if each.share >= LITTLE)
        return max(parts, key=lambda each: each.share, default=None)

    def release_that_fixes(self, regression: Regression) -> Build | None:
        """Return the release that ends a regression which the commits alone would leave open."""
        return self._fixes.get(id(regression)) if regression.status == "open" else None

    def _match(self, commits: Timeline, releases: Timeline) -> None:
        rows = {_key(row.series): row for row in releases.rows}
        for found in (each for row in commits.rows for each in row.history.regressions()):
            row = rows.get(_key(found.start.series))
            if not (row and (first := _first_release_with(found.start, commits, releases))):
                continue
            last_seen = _time(commits, found.until)
            if found.status == "fixed" and last_seen <= _time(releases, first):
                continue  # It never reached a release.
            if not (same := _brought_by(first, row)):
                if fix := _first_without(found.start, row, first, releases, last_seen):
                    self._fixes[id(found)] = fix
                continue
            is_replaced = releases.is_replaced(same.start, row)
            listed = _newest_brought_by(first, row.series, releases) if is_replaced else same
            if found.shape != "creep" and found.start.cause.layer == "jax":
                part, whole = found.start.size, max(same.start.size, listed.start.size)
                share = part / whole if part < whole else 1.0  # Growth from 0 is infinite.
                self._steps[id(listed)].append(OnMain(commits, found.start, share))
            if listed.status == "fixed":
                self._fixes[id(found)] = listed.until


def _first_release_with(step: Comparison, commits: Timeline, releases: Timeline) -> Build | None:
    """Return the first measured release that has a commit's code, or the jaxlib that it brings."""
    if step.cause.layer == "jaxlib":
        least, time = step.head.jaxlib, 0
    else:
        least, time = step.head.packages.get("jax"), _time(commits, step.head)
    later = (
        build
        for build in releases.builds
        if least and _version(build) >= Version(least) and _time(releases, build) >= time
    )
    # By date, since a back-port has a low number and none of the newer commits.
    return min(later, key=lambda build: _time(releases, build), default=None)


def _brought_by(release: Build, row: Row) -> Regression | None:
    """Return the regression of a row whose rise a release is part of."""
    for each in row.history.regressions():
        if _version(each.start.base) < _version(release) <= _version(each.start.head):
            return each
    return None


def _newest_brought_by(release: Build, series: Series, releases: Timeline) -> Regression:
    """Return the newest version's account of a regression that some version of a series has."""
    return next(filter(None, (_brought_by(release, row) for row in releases.versions_of(series))))


def _first_without(
    rise: Comparison, row: Row, first: Build, releases: Timeline, last_seen: int
) -> Build | None:
    """Return the first release that is surely back from a rise too small to be a release's step.

    Only releases after the last commit that was seen to have it count.
    """
    levels = row.levels
    low = sum(_version(build) < _version(first) for build in levels.points) - 1
    for high in range(low + 1, len(levels.points)) if low >= 0 else ():
        left = levels.between(low, high)
        if left.evidence == "none" or _time(releases, left.head) <= last_seen:
            continue
        is_sure = not left.interval or left.interval[1] < (rise.ratio or 0)
        if is_sure and recovery(rise.values, left.values, levels.threshold(low, high)) == "fixed":
            return left.head
    return None


def _key(series: Series) -> tuple[str, str]:
    return series.name, series.version


def _time(timeline: Timeline, build: Build) -> int:
    return timeline.commits[build.commit][0]


def _version(release: Build) -> Version:
    assert release.revision.release
    return release.revision.release
