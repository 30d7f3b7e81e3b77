"""The verdict on two readings, the phase that is to blame, and the verdict on a whole branch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from jaxwatch.analysis.conclusion import Conclusion, NotCompared
from jaxwatch.metrics import FIRST_CALL, FIRST_CALL_PHASES, Metric, ratio_of
from jaxwatch.model import Comparison, Pair, Reading, Series, Verdict

GateVerdict = Literal["pass", "accepted", "regression", "error"]


def judge(series: Series, old: Reading, new: Reading, factor: float | None = None) -> Comparison:
    """One reading against another. That settles an exact metric, and whatever gave no value."""
    verdict: Verdict = "unchanged"
    ratio = None
    if new.failure:
        first_failure = "error" if new.failure == "bad_case" else new.failure
        verdict = "still_failing" if old.failure else first_failure
    elif new.value is None:
        verdict = "skipped" if old.value is None else "now_skipped"
    elif old.value is None:
        verdict = "fixed" if old.failure else "new"
    else:
        ratio = ratio_of(old.value, new.value)
        threshold = series.metric.threshold(old.build.shares_jaxlib_with(new.build), factor)
        if threshold.is_met(old.value, new.value):
            verdict = "regression" if new.value > old.value else "improvement"
    values, reason = (old.value, new.value, ratio), new.reason or old.reason
    return Comparison(
        series, old.build, new.build, verdict, *values, reason=reason, phase=series.metric.phase
    )


def with_phases(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Gives each first call that changed the phase that moved most."""
    timings: dict[str, dict[Metric, Pair]] = {}
    for each in comparisons:
        if each.before is not None and each.after is not None and not each.series.program:
            timings.setdefault(each.workload, {})[each.metric] = each.values
    return [
        replace(each, phase=main_phase(each.values, timings[each.workload]))
        if each.metric is FIRST_CALL and each.is_step
        else each
        for each in comparisons
    ]


def main_phase(first_call: Pair, others: Mapping[Metric, Pair]) -> str | None:
    """The phase that moved most in the direction of the whole first call."""
    whole = first_call[1] - first_call[0] or 1.0
    shares = {
        metric.phase: (after - before) / whole
        for metric, (before, after) in others.items()
        if metric in FIRST_CALL_PHASES
    }
    if not shares:
        return None
    shares["run"] = 1 - sum(shares.values()) if len(shares) == len(FIRST_CALL_PHASES) else 0
    return max(shares, key=shares.__getitem__)


def gate_verdict(conclusion: Conclusion, accept_regressions: bool) -> GateVerdict:
    """Put a conclusion in the gate's own words. The gate holds a branch to indicators too."""
    worse = [each for each in conclusion.changes if each.direction == "worse"]
    if not all(each.is_step for each in worse):
        return "regression"
    if worse or hidden_from_the_gate(conclusion):
        return "accepted" if accept_regressions else "regression" if worse else "error"
    is_idle = all(gap.of and gap.of.verdict != "new" for gap in conclusion.not_compared)
    return "error" if is_idle and not conclusion.compared else "pass"


def hidden_from_the_gate(conclusion: Conclusion) -> list[NotCompared]:
    """What the base had and the head may have made worse, though it could not be compared."""
    return [
        gap
        for gap in conclusion.not_compared
        if gap.of and (gap.of.verdict == "lost" or (gap.matters and (gap.of.ratio or 0) > 1))
    ]
