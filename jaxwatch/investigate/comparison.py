"""Compares two revisions: exact metrics once, and everything else in alternating pairs."""

import dataclasses
import logging
from collections.abc import Sequence

from jaxwatch.analysis.findings import Comparison, Finding, Kind
from jaxwatch.analysis.hlo_diff import hlo_change
from jaxwatch.analysis.thresholds import Threshold, is_exact, is_memory, ratio_of, threshold_for
from jaxwatch.builds.revisions import Line
from jaxwatch.investigate.alternation import alternate
from jaxwatch.investigate.outcomes import judge_outcomes, value_in
from jaxwatch.investigate.subjects import Metric, Side, Subject
from jaxwatch.probe.client import Outcome

log = logging.getLogger(__name__)

_LOWERING_PHASES = ("trace_time", "lower_time")


def compare(
    subjects: Sequence[Subject],
    base: Side,
    head: Side,
    *,
    factor: float | None = None,
    shortcut: bool = True,
    screen: bool = False,
) -> Comparison:
    # Never between JAX revisions: dispatch is Python code, and is not in the program's text.
    same_jax = base.revision.line is head.revision.line is Line.PROJECT
    return _Comparer(base, head, factor, shortcut and same_jax).run(subjects, screen)


class _Comparer:
    def __init__(self, base: Side, head: Side, factor: float | None, shortcut: bool) -> None:
        self.base, self.head, self.factor, self.shortcut = base, head, factor, shortcut
        self.result = Comparison()
        self.same_program: dict[str, bool] = {}

    def run(self, subjects: Sequence[Subject], screen: bool) -> Comparison:
        exact = [s for s in subjects if all(map(is_exact, s.metrics))]
        memory = [s for s in subjects if all(map(is_memory, s.metrics))]
        timed = [s for s in subjects if s not in exact and s not in memory]
        if len(exact) > 1:
            log.info("Measuring %d cases once on each side", len(exact) + len(memory))
        for subject in exact:
            self.compare_once(subject)
        to_pair = {subject: self.screen_memory(subject) for subject in memory}
        for subject in timed:
            remaining = self.without_known_parts(subject)
            to_pair[remaining] = list(remaining.metrics)
        self.result.findings += alternate(to_pair, self.base, self.head, self.threshold, screen)
        return self.result

    def threshold(self, metric: str) -> Threshold:
        return threshold_for(metric, self.base.shares_jaxlib_with(self.head), self.factor)

    def compare_once(self, subject: Subject) -> None:
        before, after = subject.measure_once(self.base, self.head)
        self.note_programs(subject, before, after)
        for metric in subject.metrics:
            self.result.findings.append(self.judge_once(subject, metric, before, after))

    def judge_once(self, subject: Subject, metric: str, before: Outcome, after: Outcome) -> Finding:
        old, new = value_in(before, metric), value_in(after, metric)
        if old is None or new is None:
            return judge_outcomes(subject, metric, before, after)
        kind: Kind = "unchanged"
        if self.threshold(metric).is_met(old, new):
            kind = "regression" if new > old else "improvement"
        return subject.finding(metric, kind, before=old, after=new, ratio=ratio_of(old, new))

    def note_programs(self, subject: Subject, before: Outcome, after: Outcome) -> None:
        self.same_program[subject.name] = False
        if isinstance(before, dict) and isinstance(after, dict):
            digest = before.get("program_digest")
            self.same_program[subject.name] = bool(digest) and digest == after.get("program_digest")
            if change := hlo_change(before.get("hlo_text", ""), after.get("hlo_text", "")):
                self.result.hlo[subject.name] = change

    def screen_memory(self, subject: Subject) -> list[str]:
        """Memory varies little, so one pair clears it. Returns the metrics that need more."""
        before, after = subject.measure_once(self.base, self.head)
        findings = [self.judge_once(subject, metric, before, after) for metric in subject.metrics]
        suspects = [f for f in findings if f.kind in ("regression", "improvement")]
        self.result.findings += [f for f in findings if f not in suspects]
        return [finding.metric for finding in suspects]

    def without_known_parts(self, subject: Subject) -> Subject:
        """Where both sides lower to one program, only tracing and lowering can have changed."""
        if not self.shortcut or subject.task not in ("warm_call", "first_call"):
            return subject
        if subject.name not in self.same_program:
            lowering = dataclasses.replace(subject, task="lowered")
            self.note_programs(subject, *lowering.measure(self.base, self.head))
        if not self.same_program[subject.name]:
            return subject
        phases = {m: named for m, named in subject.metrics.items() if m in _LOWERING_PHASES}
        known = [metric for metric in subject.metrics if metric not in phases]
        self.result.findings += [subject.finding(metric, "same_program") for metric in known]
        if whole := subject.metrics.get("first_call_time"):
            for phase in _LOWERING_PHASES:
                phases.setdefault(phase, Metric(f"{whole.benchmark} [{phase}]", whole.unit))
        return dataclasses.replace(subject, task="first_lowering", metrics=phases)
