"""Draws the conclusion from comparisons. The terminal, the gate, issues and the site all show it.

A comparison says whether a change is real and how large it is. This module adds how much it
matters to a user. docs/method.md gives the rule in words.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from jaxwatch.analysis import shares
from jaxwatch.metrics import CALLS, FIRST_CALL, RUN_TIME, WALL_TIME
from jaxwatch.model import Comparison, Explanation, Series

Overall = Literal["worse", "better", "mixed", "same", "unknown"]

# What a user begins to feel. Below these, a rise is an indicator.
FELT = {"seconds": 0.1, "bytes": 20_000_000}
# A function that somebody measures is called many times. Where nobody counted, so many are assumed.
ASSUMED_CALLS = 1000
_LARGE = 2.0
_PAID_FOR_EACH_CALL = ("run_time", "memory_growth")
_ESSENTIAL = (RUN_TIME, FIRST_CALL, WALL_TIME)  # Without them, nothing is "the same".
_SAYING_ONE_THING = {
    **dict.fromkeys(["hlo_chars", "stablehlo_chars"], "size"),
    **dict.fromkeys(["temp_bytes", "peak_rss_bytes", "peak_device_bytes"], "memory"),
    **dict.fromkeys(["compilations", "recompilations"], "compilations"),
}
TOO_SMALL = "it is too small a part of the run to be worth more runs"
WHY_NOT = {
    "unconfirmed": "too unsteady to confirm or rule out",
    "still_failing": "it fails on both sides",
    "skipped": "neither side gives it",
    "new": "only the second side gives it",
    "now_skipped": "only the first side gives it",
    "fixed": "it fails on the first side",
    "removed": "it was removed",
}


class Harm(IntEnum):
    """The kinds of change, from the least harmful to the most."""

    INDICATOR = 0  # Text sizes, counts, and rises too small to feel.
    FELT = 1  # Seconds, and bytes of memory.
    FAILURE = 2  # A crash or a hang.
    RESULT = 3


Rank = tuple[Harm, bool, float]  # The kind, whether it is seconds or bytes, and how large it is.


@dataclass(frozen=True)
class Finding:
    """One thing that changed. `lead` is the series that says it best, and `alike` say it too."""

    lead: Comparison
    harm: Harm  # The most among them. For a change for the better, that of its opposite.
    alike: tuple[Comparison, ...] = ()

    @property
    def is_worse(self) -> bool:
        return self.lead.direction == "worse"

    @property
    def advice(self) -> Explanation:
        """What was tried against it, on the releases that it names."""
        return self.lead.explanation


@dataclass(frozen=True)
class NotCompared:
    """Something that was asked or expected, and has no verdict."""

    what: str
    why: str
    matters: bool = True  # Whether a change that a user would feel can hide in it.
    of: Comparison | None = None  # The attempt, if it has a series.


@dataclass(frozen=True)
class Conclusion:
    """The verdict, the findings in order of harm, and what was not compared."""

    verdict: Overall
    findings: tuple[Finding, ...]
    not_compared: tuple[NotCompared, ...]
    compared: int  # How many series have a verdict.

    @property
    def changes(self) -> list[Comparison]:
        """The comparisons behind the findings, in their order."""
        return [each for finding in self.findings for each in (finding.lead, *finding.alike)]

    @property
    def worst(self) -> Comparison | None:
        return next((finding.lead for finding in self.findings if finding.is_worse), None)


def conclude(
    comparisons: Sequence[Comparison],
    left_out: Iterable[NotCompared] = (),
    *,
    changes: Sequence[Comparison] | None = None,
    across_programs: bool = False,
    unchanged: int = 0,
) -> Conclusion:
    """Say what comparisons amount to.

    `left_out` is what was expected and has no comparison at all. The findings are the comparisons
    that went one way or the other, or the given `changes`. Within one program they rank by seconds
    and bytes. `across_programs`, whose sizes are unrelated, they rank by ratio. `unchanged` counts
    further series that were compared and show no step, for a caller with too many to keep.
    """
    found = [each for each in comparisons if each.direction] if changes is None else changes
    findings = ranked(found, across_programs)
    told = {id(each) for each in found}
    unsettled = list(_gaps(each for each in comparisons if id(each) not in told))
    gaps = sorted([*left_out, *unsettled], key=lambda gap: not gap.matters)
    compared = unchanged + len(comparisons) - len(unsettled) or len(found)
    is_covered = compared > 0 and not any(gap.matters for gap in gaps)
    return Conclusion(_overall(findings, is_covered), tuple(findings), tuple(gaps), compared)


def ranked(changes: Sequence[Comparison], across_programs: bool = False) -> list[Finding]:
    """Join the changes that say one thing, and put what matters most first.

    That is what got worse, and then what got better. Indicators come after both.
    """
    ranks = {id(each): rank_of(each, across_programs) for each in changes}
    of_workload: dict[str, list[Comparison]] = defaultdict(list)
    for change in changes:
        of_workload[change.workload].append(change)
    leads = {id(each): _main_part(each, of_workload[each.workload]) for each in changes}
    groups: dict[Hashable, list[Comparison]] = defaultdict(list)
    for change in changes:
        groups[_topic(leads[id(change)])].append(change)
    found = []
    for group in groups.values():
        # A part says more than the whole that it makes up.
        group.sort(key=lambda each: (leads[id(each)] is each, ranks[id(each)]), reverse=True)
        most = max([ranks[id(each)] for each in group])
        found.append((Finding(group[0], most[0], tuple(group[1:])), most))
    found.sort(key=lambda it: (it[0].harm > Harm.INDICATOR, it[0].is_worse, it[1]), reverse=True)
    return [finding for finding, _ in found]


def is_essential(series: Series) -> bool:
    """Whether nothing is "the same" without this series. A script's small program may lack it."""
    return series.metric in _ESSENTIAL and not series.program


def harm_of(change: Comparison) -> Harm:
    """The kind of a change, whichever way it went."""
    if change.verdict in ("result_changed", "wrong_result"):
        return Harm.RESULT
    if change.ratio is None:
        return Harm.FAILURE
    # Whoever measures a call, or meets a leak, has asked about that very cost.
    # A script's steps count too, since a real run makes far more of them than a trial.
    is_whole = change.series.makes_the_steps or not change.series.of_one_program
    is_asked = change.metric.name in _PAID_FOR_EACH_CALL and is_whole
    return Harm.FELT if is_asked or _extent(change) >= 1 else Harm.INDICATOR


def rank_of(change: Comparison, across_programs: bool = False) -> Rank:
    """A key by which changes sort from the least harmful to the most."""
    is_paid = (change.series.unit in FELT or change.metric is CALLS) and change.ratio is not None
    size = _extent(change) if is_paid and not across_programs else change.size
    return harm_of(change), is_paid, size


def _extent(change: Comparison) -> float:
    """What a user pays or saves in all, as a multiple of the least that can be felt."""
    if change.metric is CALLS:
        return abs(change.rise) * change.series.call_seconds / FELT["seconds"]
    is_repeated = change.metric.name in _PAID_FOR_EACH_CALL
    calls = (change.series.calls or ASSUMED_CALLS) if is_repeated else 1
    floor = FELT.get(change.series.unit)
    return abs(change.rise) * calls / floor if floor else 0.0


def _main_part(whole: Comparison, others: Sequence[Comparison]) -> Comparison:
    """The innermost change that makes up most of this one, which may be this one itself."""
    parts = shares.parts_of(whole, others)
    if whole.series.key == "compile_time":  # A script's, which one program may make up.
        parts = [c for c in others if c.metric is whole.metric and c.series.program]
        parts = [c for c in parts if (c.verdict, c.head) == (whole.verdict, whole.head)]
    if not parts:
        return whole
    part = max(parts, key=_extent)
    is_most = whole.metric is FIRST_CALL or _extent(part) >= _extent(whole) / 2
    if whole.series.is_loop:  # Its calls are assumed and the program's counted, so take one each.
        is_most = abs(part.rise) >= abs(whole.rise) / 2
    return _main_part(part, others) if is_most else whole


def _topic(change: Comparison) -> Hashable:
    """What a change is about. Two with the same topic say one thing."""
    name = change.metric.name
    about = (_SAYING_ONE_THING.get(name, name), change.series.program) if change.is_step else None
    return change.workload, change.base.commit, change.head.commit, change.verdict, about


def _gaps(comparisons: Iterable[Comparison]) -> Iterator[NotCompared]:
    for each in comparisons:
        if _was_compared(each):
            continue
        why = WHY_NOT.get(each.verdict, "it fails on the second side")
        if each.verdict in ("skipped", "lost", "unconfirmed") and each.reason:
            why = each.reason
        elif each.reason:
            why += f": {each.reason}"
        if each.ratio is not None:
            why = f"it reads {each.ratio:.3g} times, but {why}"
            matters = harm_of(each) > Harm.INDICATOR and _may_be_large(each)
            matters &= each.reason != TOO_SMALL
        else:
            matters = is_essential(each.series) or each.verdict in ("lost", "still_failing")
            # That is missing where memory still grew as the time ran out.
            matters |= each.verdict == "now_skipped" and each.metric.name == "memory_growth"
        yield NotCompared(each.series.name, why, matters, each)


def _may_be_large(unsettled: Comparison) -> bool:
    """Whether it reads like a step between two releases, or could even be twofold."""
    before, (low, high) = unsettled.values[0], unsettled.interval or (1, 1)
    threshold = unsettled.metric.threshold(same_jaxlib=False)
    is_large = not before or threshold.is_met(before, before * (unsettled.ratio or 1))
    return is_large or low < 1 / _LARGE or high > _LARGE


def _was_compared(comparison: Comparison) -> bool:
    return comparison.is_settled and (comparison.ratio is not None or not comparison.direction)


def _overall(findings: Sequence[Finding], is_covered: bool) -> Overall:
    worse, better = (
        max((each.harm for each in findings if each.is_worse == is_worse), default=None)
        for is_worse in (True, False)
    )
    if worse is None:
        # Nothing can be compared with a side that never runs.
        is_recovery = any(f.harm >= Harm.FAILURE and not f.lead.is_intermittent for f in findings)
        return (
            "unknown" if not (is_covered or is_recovery) else "same" if better is None else "better"
        )
    return "worse" if better is None or worse > min(better, Harm.FELT) else "mixed"
