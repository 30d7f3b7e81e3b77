"""One step of a bisection over values: which half of a range holds most of the change."""

import math
import statistics
from collections.abc import Sequence

from jaxwatch.analysis.findings import Finding
from jaxwatch.analysis.thresholds import is_exact, ratio_of
from jaxwatch.investigate.outcomes import value_in
from jaxwatch.investigate.subjects import Side, Subject

# Rounds of timings that choose a half: few for a change of at least LARGE_RATIO, else many.
LARGE_RATIO, FEW_ROUNDS, MANY_ROUNDS = 2.0, 3, 9


def is_in_first_half(subject: Subject, overall: Finding, three: Sequence[Side]) -> bool | None:
    """None where a side gives no value."""
    metric = overall.metric
    rounds = FEW_ROUNDS if size_of(overall) > math.log(LARGE_RATIO) else MANY_ROUNDS
    halves = []
    for _ in range(1 if is_exact(metric) else rounds):
        outcomes = subject.measure_once(*three) if is_exact(metric) else subject.measure(*three)
        low, middle, high = (value_in(outcome, metric) for outcome in outcomes)
        if low is None or middle is None or high is None:
            return None
        halves.append((ratio_of(low, middle), ratio_of(middle, high)))
    first, second = (statistics.median(half) for half in zip(*halves, strict=True))
    return first >= second if overall.kind == "regression" else first <= second


def size_of(finding: Finding) -> float:
    """The same for a ratio and its inverse."""
    return abs(math.log(finding.ratio)) if finding.ratio else math.inf
