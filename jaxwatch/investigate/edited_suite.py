"""Compares two commits of this repository, whose benchmarks may themselves differ."""

import dataclasses
from collections.abc import Collection, Sequence

from jaxwatch.analysis.findings import Finding
from jaxwatch.investigate.outcomes import judge_outcomes
from jaxwatch.investigate.subjects import Side, Subject
from jaxwatch.probe.case import Unsupported


def separate_edits(
    old: Sequence[Subject], new: Sequence[Subject], edited: Collection[str], base: Side, head: Side
) -> tuple[list[Subject], list[Finding]]:
    """The subjects whose values can be compared, and findings for all others.

    Values are compared with the head's definition on both sides, so that a larger workload is no
    regression. But whether a benchmark worked before is a question for the base's own definition.
    """
    old_subjects = {named.benchmark: s for s in old for named in s.metrics.values()}
    new_names = {named.benchmark for subject in new for named in subject.metrics.values()}
    findings = [
        subject.finding(metric, "removed")
        for subject in old
        for metric, named in subject.metrics.items()
        if named.benchmark not in new_names
    ]
    comparable = []
    for subject in new:
        kept = {m: named for m, named in subject.metrics.items() if named.benchmark in old_subjects}
        if added := [metric for metric in subject.metrics if metric not in kept]:
            (after,) = subject.measure(head)
            findings += [judge_outcomes(subject, m, Unsupported(), after) for m in added]
        if changed := [named.benchmark for named in kept.values() if named.benchmark in edited]:
            before, after = *old_subjects[changed[0]].measure(base), *subject.measure(head)
            if isinstance(before, dict) and not isinstance(subject.measure(base)[0], dict):
                before = Unsupported("its new definition does not run on the base")
            if isinstance(before, Exception) or isinstance(after, Exception):
                findings += [judge_outcomes(subject, metric, before, after) for metric in kept]
                continue
        if kept:
            comparable.append(dataclasses.replace(subject, metrics=kept))
    return comparable, findings
