"""Measures two sides alternately until every benchmark has a verdict."""

import dataclasses
import logging
from collections.abc import Callable, Mapping

from jaxwatch.analysis import paired
from jaxwatch.analysis.findings import Finding
from jaxwatch.analysis.thresholds import Threshold
from jaxwatch.investigate.outcomes import judge_outcomes, value_in
from jaxwatch.investigate.subjects import Side, Subject

log = logging.getLogger(__name__)

# Forks share their parent's memory layout, which can favour one side by a few percent.
ROUNDS_PER_PARENT = 4


def alternate(
    wanted: Mapping[Subject, list[str]],
    base: Side,
    head: Side,
    threshold: Callable[[str], Threshold],
    screen: bool = False,
) -> list[Finding]:
    """Each round takes one pair of every open subject, so a burst of noise is spread over all."""
    tests = sum(map(len, wanted.values()))
    pairs: dict[Subject, dict[str, list[paired.Pair]]] = {
        subject: {metric: [] for metric in metrics}
        for subject, metrics in wanted.items()
        if metrics
    }
    findings = []
    round_number = 0
    while pairs:
        if round_number % ROUNDS_PER_PARENT == 0:
            still_open = sum(map(len, pairs.values()))
            log.info("Pair %d: %d of %d benchmarks open", round_number + 1, still_open, tests)
            for side in (base, head) if round_number else ():
                side.probe.restart()
        for subject, open_metrics in list(pairs.items()):
            needed = subject.only(open_metrics)
            before, after = needed.pair(base, head, round_number)
            if round_number and isinstance(before, Exception):  # The base's mishap is no verdict.
                before, after = needed.pair(base, head, round_number)
            for metric, taken in list(open_metrics.items()):
                old, new = value_in(before, metric), value_in(after, metric)
                if old is None or new is None:
                    finding = judge_outcomes(subject, metric, before, after)
                    is_mishap = taken and old is None
                    findings.append(
                        dataclasses.replace(finding, kind="unconfirmed") if is_mishap else finding
                    )
                    del open_metrics[metric]
                    continue
                taken.append((old, new))
                if outcome := paired.judge(taken, threshold(metric), tests, screen):
                    details = dataclasses.asdict(paired.estimate(taken))
                    findings.append(subject.finding(metric, outcome, **details))
                    del open_metrics[metric]
            if not open_metrics:
                del pairs[subject]
        round_number += 1
    return findings
