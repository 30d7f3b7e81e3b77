"""Measures two sides alternately until every benchmark has a verdict."""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jaxwatch.analysis import paired
from jaxwatch.analysis.findings import Finding
from jaxwatch.analysis.thresholds import Threshold
from jaxwatch.investigate.subjects import Side, Subject
from jaxwatch.probe.client import Outcome

log = logging.getLogger(__name__)

# Forks share their parent's memory layout, which can favour one side by a few percent.
ROUNDS_PER_PARENT = 4


@dataclass
class Alternation:
    findings: list[Finding] = field(default_factory=list)
    # Subjects that gave no value on a side, with what happened on both.
    stopped: dict[Subject, tuple[Outcome, Outcome]] = field(default_factory=dict)


def alternate(
    wanted: Mapping[Subject, list[str]],
    base: Side,
    head: Side,
    threshold: Callable[[str], Threshold],
) -> Alternation:
    """Each round takes one pair of every open subject, so a burst of noise is spread over all."""
    tests = sum(map(len, wanted.values()))
    pairs: dict[Subject, dict[str, list[paired.Pair]]] = {
        subject: {metric: [] for metric in metrics}
        for subject, metrics in wanted.items()
        if metrics
    }
    result = Alternation()
    round_number = 0
    while pairs:
        if round_number % ROUNDS_PER_PARENT == 0:
            still_open = sum(map(len, pairs.values()))
            log.info("Pair %d: %d of %d benchmarks open", round_number + 1, still_open, tests)
            base.probe.restart()
            head.probe.restart()
        for subject, open_metrics in list(pairs.items()):
            if round_number % 2:
                after, before = subject.measure(head, base)
            else:
                before, after = subject.measure(base, head)
            for metric, taken in list(open_metrics.items()):
                old, new = value_in(before, metric), value_in(after, metric)
                if old is None or new is None:
                    result.stopped[subject] = (before, after)
                    del open_metrics[metric]
                    continue
                taken.append((old, new))
                if outcome := paired.judge(taken, threshold(metric), tests):
                    details = dataclasses.asdict(paired.estimate(taken))
                    result.findings.append(subject.finding(metric, outcome, **details))
                    del open_metrics[metric]
            if not open_metrics:
                del pairs[subject]
        round_number += 1
    return result


def value_in(outcome: Outcome, metric: str) -> float | None:
    return outcome.get(metric) if isinstance(outcome, dict) else None
