"""Which releases to stay away from, and the requirement that does so."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from jaxwatch.analysis.levels import levels_of
from jaxwatch.analysis.links import Link
from jaxwatch.analysis.regressions import SeriesHistory, recovery
from jaxwatch.model import FAILURES, WORSE, Build, Comparison, Regression

BAD_RATIO = 2.0
_MOST_EXCLUSIONS = 3
_FEW = 0.1  # Of the series. Where more get worse, they are no exceptions.

Key = tuple[str, str]  # A workload, and a series' key.
Advice = Literal["safe", "mostly safe", "unsure", "costly"]


def is_costly(change: Comparison) -> bool:
    """Return whether a change doubles something that a user waits or pays for."""
    return change.metric.is_felt and (change.ratio or 0.0) >= BAD_RATIO


@dataclass(slots=True)
class Tally:
    """What a move from one revision to another does, in numbers of series."""

    expected: int = 0  # Those that ought to have been compared.
    compared: int = 0
    unpaired: int = 0  # Timings among the compared for which there are only plain values.
    worse: int = 0
    costly: int = 0
    doubts: int = 0  # May be costly, or may have come with another revision.

    def add(self, change: Comparison) -> None:
        self.worse += change.verdict in WORSE
        self.costly += change.verdict in FAILURES or (change.is_step and is_costly(change))
        self.doubts += change.verdict == "unconfirmed" and is_costly(change)

    def add_from_further_back(self, change: Comparison) -> None:
        """Count the change of a series that was not measured on the revision just before."""
        self.doubts += change.verdict in WORSE

    @property
    def advice(self) -> Advice:
        if self.costly or self.worse > _FEW * max(self.compared, self.expected):
            return "costly"
        if self.doubts or not self.compared or self.compared < self.expected / 2:
            return "unsure"
        return "mostly safe" if self.worse else "safe"


def worth_avoiding(regressions: Iterable[Regression]) -> list[Regression]:
    """Return for each revision the worst costly step in it that a later revision has fixed.

    One with a known cause goes first, since any other may be the workload's own doing.
    """
    fixed = (each for each in regressions if each.status == "fixed" and each.shape != "creep")
    ranked = sorted(
        (each for each in fixed if is_costly(each.start)),
        key=lambda each: (each.start.cause.layer != "unknown", each.start.size),
    )
    return list({each.start.head.commit: each for each in ranked}.values())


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
    bad_until: dict[Key, int] = {}
    for number, change in enumerate(changes):
        key = _key(change)
        if change.verdict in FAILURES:
            later = (each.head for each in changes[number + 1 :] if _key(each) == key)
            end = next((build for build in later if build != change.head), None)
        elif is_costly(change):
            end = _end_of_cost(change, builds, [each for each in comparisons if _key(each) == key])
            if not end and builds.index(change.head) < bad_until.get(key, 0):
                continue  # Among releases that are to be avoided, only a spike is worth listing.
        else:
            continue
        bad_until[key] = max(builds.index(end) if end else len(builds), bad_until.get(key, 0))
        yield Regression(change, "fixed" if end else "open", end or builds[-1])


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
                not is_costly(left)
                or recovery(rise.values, left.values, levels.threshold(*ends)) != "open"
            ):
                return step.head
        return regression.until if regression.status == "fixed" else None
    return None


def _key(change: Comparison) -> Key:
    return change.workload, change.series.key
