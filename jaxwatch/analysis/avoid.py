"""Which releases to stay away from, and the requirement that does so."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence

from packaging.version import Version

from jaxwatch.analysis.conclusion import Harm, Rank, harm_of, rank_of, ranked
from jaxwatch.analysis.levels import Levels, levels_of
from jaxwatch.analysis.links import Link
from jaxwatch.analysis.regressions import SeriesHistory, recovery
from jaxwatch.model import FAILURES, Build, Comparison, Regression

BAD_RATIO = 2.0
_MOST_EXCLUSIONS = 3

Key = tuple[str, str]  # A workload, and a series' key.


def worth_avoiding(regressions: Iterable[Regression]) -> list[Regression]:
    """Return for each revision its most harmful doubled cost that a later revision has fixed.

    One with a known cause goes first, since any other may be the workload's own doing.
    """

    def order(regression: Regression) -> tuple[bool, Rank]:
        start = regression.start
        return start.cause.layer != "unknown", rank_of(start, across_programs=True)

    fixed = (each for each in regressions if each.status == "fixed" and each.shape != "creep")
    worst_last = sorted((each for each in fixed if doubles_a_cost(each.start)), key=order)
    return list({each.start.head.commit: each for each in worst_last}.values())


def releases_with_the_fix(
    regression: Regression, levels: Levels, builds: Sequence[Build], avoided: Collection[str]
) -> list[Build]:
    """Return the newest run of releases to which one can move to be rid of a fixed regression.

    None of them has it again, and none is among the `avoided` commits. Oldest first.
    """
    points = {build.commit: point for point, build in enumerate(levels.points)}
    rise, commits = regression.start, [build.commit for build in builds]

    def will_do(build: Build) -> bool:
        if build.commit in avoided or build.commit not in points:
            return build.commit not in avoided
        ends = points[rise.base.commit], points[build.commit]
        left = levels.between(*ends)
        return (
            left.verdict != "regression"
            or recovery(rise.values, left.values, levels.threshold(*ends)) != "open"
        )

    later = builds[commits.index(regression.until.commit) :]
    runs = [list(run) for is_good, run in itertools.groupby(later, will_do) if is_good]
    return runs[-1] if runs else []


def pin_for(bad: Sequence[Version], last_good: Version, fixed_in: Version | None) -> str:
    """Return a requirement that avoids a regression. `bad` are the releases with it, in order."""
    if fixed_in is None:
        return f"jax<={last_good}"
    if 0 < len(bad) <= _MOST_EXCLUSIONS:
        return "jax" + ",".join(f"!={version}" for version in bad)
    return f"jax>={fixed_in}"


def to_avoid(
    builds: Sequence[Build], changes: Sequence[Comparison], comparisons: Sequence[Comparison]
) -> Iterator[Regression]:
    """Yield each failure or doubled cost in one sweep over releases, until it is no longer felt.

    `changes` are the sweep's steps and failures, oldest first. `comparisons` are all that it made.
    """
    doubled = {id(finding.lead) for finding in ranked(list(filter(doubles_a_cost, changes)))}
    bad_until: dict[Key, int] = {}
    for number, change in enumerate(changes):
        key = _key(change)
        if change.verdict in FAILURES:
            later = (each.head for each in changes[number + 1 :] if _key(each) == key)
            end = next((build for build in later if build != change.head), None)
        elif change.verdict == "result_changed":
            # Only a return to the earlier result tells which of the two was the odd one.
            following = next((each for each in changes[number + 1 :] if _key(each) == key), None)
            if not (following and following.verdict == "fixed"):
                continue
            end = following.head
        elif id(change) in doubled:
            end = _end_of_cost(change, builds, [each for each in comparisons if _key(each) == key])
            if not end and builds.index(change.head) < bad_until.get(key, 0):
                continue  # Among releases that are to be avoided, only a spike is worth listing.
        else:
            continue
        bad_until[key] = max(builds.index(end) if end else len(builds), bad_until.get(key, 0))
        yield Regression(change, "fixed" if end else "open", end or builds[-1])


def doubles_a_cost(change: Comparison) -> bool:
    """Whether a user feels a change, and it is large enough to keep away from a release."""
    return (change.ratio or 0.0) >= BAD_RATIO and harm_of(change) is Harm.FELT


def _end_of_cost(
    rise: Comparison, builds: Sequence[Build], comparisons: Sequence[Comparison]
) -> Build | None:
    """Return where a rise is fixed, or where a step back leaves too little of it to avoid."""
    links = [Link.of(each) for each in comparisons if each.ratio is not None]
    history = SeriesHistory(levels := levels_of(rise.series, builds, {}, links))
    points = {build.commit: point for point, build in enumerate(levels.points)}
    for regression in history.regressions():
        if regression.start.head.commit != rise.head.commit:
            continue
        for step in history.mends(regression):
            ends = points[rise.base.commit], points[step.head.commit]
            left = levels.between(*ends)
            if left.ratio is not None and (
                not doubles_a_cost(left)
                or recovery(rise.values, left.values, levels.threshold(*ends)) != "open"
            ):
                return step.head
        return regression.until if regression.status == "fixed" else None
    return None


def _key(change: Comparison) -> Key:
    return change.workload, change.series.key
