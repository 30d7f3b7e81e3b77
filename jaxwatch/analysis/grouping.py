"""Which regressions a reader takes as one, and in which order lists show them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from jaxwatch.analysis.conclusion import Harm, rank_of
from jaxwatch.model import Build, Comparison, Regression


class Relevance(IntEnum):
    """The parts of a list, from its end to its top. Within a part, the larger ratio comes first.

    They follow the order of harm. All below FELT are folded away while anything above exists.
    """

    COUNT = 0  # Indicators: text sizes and counts,
    SLIGHT = 1  # and seconds or bytes that are too few to feel.
    CREEP = 2  # Felt, but with no step and no cause that anybody could act on.
    FELT = 3
    FAILURE = 4


@dataclass(frozen=True)
class RegressionGroup:
    """The series that got worse for one cause. Each has its own state."""

    cases: tuple[Regression, ...]  # The open ones first, in order of harm.

    @property
    def worst(self) -> Regression:
        return self.cases[0]


def grouped(regressions: Iterable[Regression], builds: Sequence[Build]) -> list[RegressionGroup]:
    """Group the regressions along these builds. The open ones come first, in order of harm.

    Two benchmarks are taken to share a cause only if they got worse at the same revision, in the
    same layer. Where the layer is unknown, or the rise spans several revisions, nothing says so.
    A program that a hunt found stands for a family, which the hunt has told from the others.
    """
    place = {build.commit: index for index, build in enumerate(builds)}
    groups: dict[Hashable, list[Regression]] = defaultdict(list)
    for each in sorted(regressions, key=rank_now, reverse=True):
        start = each.start
        base, head, layer = place[start.base.commit], place[start.head.commit], start.cause.layer
        is_shared = head == base + 1 and layer != "unknown" and not start.series.is_found
        benchmark = None if is_shared else start.workload.partition("(")[0]
        groups[None if each.shape == "creep" else head, start.cause.name, benchmark].append(each)
    return [RegressionGroup(tuple(cases)) for cases in groups.values()]


def remaining(regression: Regression) -> Comparison:
    """Return the comparison by which a regression is ranked, and whose ratio a list shows.

    That is its rise, or what is left of it if that is less. What later ones added is theirs.
    """
    start, left = regression.start, regression.left
    if not left or left.evidence == "none":
        return start
    return min(start, left, key=lambda each: rank_of(each, across_programs=True))


def place_in_list(change: Comparison, is_creep: bool = False) -> tuple[Relevance, float]:
    """Return a key by which changes sort from the end of a list to its top."""
    harm, is_paid, size = rank_of(change, across_programs=True)
    if harm is Harm.INDICATOR:
        return Relevance.SLIGHT if is_paid else Relevance.COUNT, size
    if harm > Harm.FELT:
        return Relevance.FAILURE, size
    return Relevance.CREEP if is_creep else Relevance.FELT, size


def is_creep_without_cause(regression: Regression) -> bool:
    return regression.shape == "creep" and regression.start.cause.layer == "unknown"


def rank_now(regression: Regression) -> tuple[bool, Relevance, float]:
    """Return a key by which regressions sort: the fixed ones first, and then by rising harm."""
    place = place_in_list(remaining(regression), is_creep_without_cause(regression))
    return regression.status == "open", *place
