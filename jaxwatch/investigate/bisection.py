"""Narrows a known change down to two neighbouring revisions, for `bisect` and `asv find`."""

import functools
import logging
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.analysis.halving import narrow
from jaxwatch.builds.revisions import spans
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.cases import (
    compare_cases,
    failure_verdict,
    outcomes_of,
)
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.results import result_difference
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.metrics import RESULT, STATUS, ratio_of
from jaxwatch.model import Build, Comparison, Revision, Verdict, Workload
from jaxwatch.probe.client import ProbeFailure

log = logging.getLogger(__name__)

# Rounds of timings that choose a half: few for a change of at least LARGE_RATIO, else many.
LARGE_RATIO, FEW_ROUNDS, MANY_ROUNDS = 2.0, 3, 9

# A commit is named only if it makes up this much of the logarithm of the change.
LEAST_SHARE = 0.5

Visit = Callable[[Revision], object]


@dataclass
class Bisection:
    """Follows the changes of one workload."""

    runner: Runner
    workload: Workload
    notes: list[str] = field(default_factory=list)
    on_visit: Visit = lambda revision: None

    def locate(self, known: Sequence[Comparison], line: Sequence[Revision]) -> list[Comparison]:
        """The step that is like the first known change, and then all else that changed there.

        Empty where no step is confirmed.
        """
        wanted = known[0]
        low, high = narrow(
            0, len(line) - 1, functools.partial(self._is_in_first_half, wanted, line)
        )
        base, head = self.runner.install_together(line[low], line[high])
        if (base, head) != (wanted.base, wanted.head):
            log.info("Confirming %s to %s", base.label, head.label)
            known = compare_cases(self.runner, [self.workload], base, head).changes
        alike = [c for c in known if c.series == wanted.series and c.verdict == wanted.verdict]
        suspects = tuple(revision.label for revision in line[low + 1 : high + 1])
        others = [change for change in known if change not in alike]
        return alike and [replace(alike[0], suspects=suspects if high > low + 1 else ()), *others]

    def into_branch(self, step: Comparison) -> Comparison | None:
        """For a step at a merge: the same step at one commit of its branch, if one has it."""
        line = spans.merged_branch(
            self.runner.builds.history, step.base.revision, step.head.revision
        )
        if not line or step.suspects:
            return None
        log.info(
            "%s is a merge. Searching the %d commits of its branch", step.head.label, len(line) - 1
        )
        try:
            located = Bisection(self.runner, self.workload, self.notes).locate([step], line)
        except BrokenRevision as error:
            _step_around(line[-1], error)
            return None
        if not located or (found := located[0]).suspects or found.base.jaxlib != found.head.jaxlib:
            return None
        if found.is_step and found.size < LEAST_SHARE * step.size:
            return None
        return self.into_branch(found) or found

    def _is_in_first_half(
        self, change: Comparison, line: Sequence[Revision], *at: int
    ) -> bool | None:
        """Whether the change is before the middle one of three, or None if that cannot tell."""
        three = [line[index] for index in at]
        log.info("Testing %s", three[1].label)
        self.on_visit(three[1])
        try:
            low, middle, high = self.runner.install_together(*three)
        except BrokenRevision as error:
            _step_around(three[1], error)
            return None
        (outcome,) = outcomes_of(self.runner, self.workload, middle)
        if change.metric is STATUS and isinstance(outcome, dict):
            return change.verdict == "fixed"
        if change.metric is STATUS and isinstance(outcome, ProbeFailure):
            ends = outcomes_of(self.runner, self.workload, low, high)
            if outcome.kind in (end.kind for end in ends if isinstance(end, ProbeFailure)):
                return change.verdict != "fixed"
        if not isinstance(outcome, dict) and value_in(outcome, change.series.key) is None:
            _step_around(three[1], outcome)
            return None
        if change.metric is RESULT:
            return bool(result_difference(self.runner, self.workload, low, middle, self.notes))
        part = self.workload.part_with(change.series)
        if change.is_step:
            return self._is_mostly_in_first_half(part, change, [low, middle, high])
        # It is a failure that only repeated calls bring out.
        (timed,) = self.runner.measure(part, middle)
        return isinstance(timed, ProbeFailure) and failure_verdict(timed.kind) == change.verdict

    def _is_mostly_in_first_half(
        self, part: Workload, change: Comparison, three: list[Build]
    ) -> bool | None:
        rounds = FEW_ROUNDS if change.size > math.log(LARGE_RATIO) else MANY_ROUNDS
        measure = self.runner.measure_once if change.metric.is_exact else self.runner.measure
        halves = []
        for _ in range(1 if change.metric.is_exact else rounds):
            low, middle, high = (value_in(o, change.series.key) for o in measure(part, *three))
            if low is None or middle is None or high is None:
                _step_around(three[1].revision, "it lacks this metric")
                return None
            halves.append((ratio_of(low, middle), ratio_of(middle, high)))
        first, second = (statistics.median(half) for half in zip(*halves, strict=True))
        return first >= second if change.verdict == "regression" else first <= second


def greatest_change(
    runner: Runner,
    workloads: Sequence[Workload],
    line: Sequence[Revision],
    wanted: Verdict,
    on_visit: Visit,
) -> tuple[Comparison, bool] | None:
    """The greatest change of one kind over a line, and whether it is one confirmed step."""

    def first_that_runs(revisions: Sequence[Revision]) -> Build:
        for revision in revisions:
            log.info("Testing %s", revision.label)
            on_visit(revision)
            if build := _if_it_runs(runner, workloads, revision):
                return build
        raise JaxwatchError(
            "The benchmark gives a value on fewer than two commits of the range. Widen the range, "
            "or see why with 'asv run --show-stderr'."
        )

    base = first_that_runs(line)
    line = line[line.index(base.revision) :]
    head = first_that_runs(line[:0:-1])
    line = line[: line.index(head.revision) + 1]
    base, head = runner.together(base, head)
    changes = [c for c in Comparer(runner, base, head).compare(workloads) if c.verdict == wanted]
    if not (overall := max(changes, key=lambda change: change.size, default=None)):
        return None
    log.info("%s changes %.3g-fold over the range", overall.series.name, overall.ratio)
    workload = next(each for each in workloads if each.name == overall.workload)
    search = Bisection(runner, workload.only([overall.series]), [], on_visit)
    if not (found := search.locate([overall], line)):
        return overall, False
    is_of_jax = found[0].base.jaxlib == found[0].head.jaxlib
    return (is_of_jax and search.into_branch(found[0])) or found[0], True


def _if_it_runs(runner: Runner, workloads: Sequence[Workload], revision: Revision) -> Build | None:
    reason: object = "it lacks this metric"
    try:
        build = runner.install(revision)
    except BrokenRevision as error:
        _step_around(revision, error)
        return None
    for part in (part for workload in workloads for part in workload.by_task()):
        (outcome,) = runner.measure_once(part, build)
        if any(value_in(outcome, series.metric.name) is not None for series in part.series):
            return build
        reason = outcome if isinstance(outcome, Exception) else reason
    _step_around(revision, reason)
    return None


def _step_around(revision: Revision, reason: object) -> None:
    log.warning("Stepping around %s: %s", revision.label, reason)
