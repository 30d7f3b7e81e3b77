"""Which releases to stay away from, and the requirement that does so."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from jaxwatch.analysis.regressions import Recovery, recovery
from jaxwatch.model import FAILURES, WORSE, Build, Comparison, Regression

BAD_RATIO = 2.0
_MOST_EXCLUSIONS = 3
_FEW = 0.1  # Of the series. Where more get worse, they are no exceptions.

Key = tuple[str, str]  # A workload, and a series' key.
Advice = Literal["safe", "mostly safe", "unsure", "costly"]


def is_costly(change: Comparison) -> bool:
    """Whether it doubles something that a user waits or pays for."""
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
        """Of a series that was not measured on the revision just before."""
        self.doubts += change.verdict in WORSE

    @property
    def advice(self) -> Advice:
        if self.costly or self.worse > _FEW * max(self.compared, self.expected):
            return "costly"
        if self.doubts or not self.compared or self.compared < self.expected / 2:
            return "unsure"
        return "mostly safe" if self.worse else "safe"


def worth_avoiding(regressions: Iterable[Regression]) -> list[Regression]:
    """For each revision, the worst costly step in it that a later revision has fixed.

    One with a known cause goes first, since any other may be the workload's own doing.
    """
    fixed = (each for each in regressions if each.status == "fixed" and each.shape != "creep")
    ranked = sorted(
        (each for each in fixed if is_costly(each.start)),
        key=lambda each: (each.start.cause.layer != "unknown", each.start.size),
    )
    return list({each.start.head.commit: each for each in ranked}.values())


def pin_for(bad: Sequence[Version], last_good: Version, fixed_in: Version | None) -> str:
    """A requirement that avoids a regression. `bad` are the releases that have it, in order."""
    if fixed_in is None:
        return f"jax<={last_good}"
    if 0 < len(bad) <= _MOST_EXCLUSIONS:
        return "jax" + ",".join(f"!={version}" for version in bad)
    return f"jax>={fixed_in}"


def to_avoid(
    builds: Sequence[Build],
    changes: Sequence[Comparison],
    curves: Mapping[Key, Mapping[str, float]],
) -> Iterator[Regression]:
    """Each failure or doubled cost, until it is undone. `curves` has the values, by label."""
    bad_until: dict[Key, int] = {}
    for number, change in enumerate(changes):
        key, start = _key(change), builds.index(change.head)
        if not (is_costly(change) or change.verdict in FAILURES):
            continue
        ends = [c.head for c in changes[number + 1 :] if _key(c) == key and _undoes(c, change)]
        if is_costly(change) and start >= bad_until.get(key, 0):
            # It may also have crept back, by steps too small to list.
            ends += [
                build
                for build in builds[start + 1 :]
                if (value := curves[key].get(build.label)) is not None
                if _recovery_at(value, change) == "fixed"
            ]
        elif is_costly(change) and not ends:  # Within a bad span, only a spike is listed by itself.
            continue
        end = min(map(builds.index, ends), default=len(builds))
        bad_until[key] = max(end, bad_until.get(key, 0))
        until = builds[min(end, len(builds) - 1)]
        yield Regression(change, "fixed" if ends else "open", until)


def _undoes(later: Comparison, start: Comparison) -> bool:
    if not start.is_step:
        return later.head != start.head
    return later.verdict == "improvement" and _recovery_at(later.values[1], start) != "open"


def _recovery_at(value: float, start: Comparison) -> Recovery:
    threshold = start.metric.threshold(same_jaxlib=False)
    return recovery(start.values, (start.values[0], value), threshold)


def _key(change: Comparison) -> Key:
    return change.workload, change.series.key
