"""Narrows a known change down to two neighbouring revisions, for `bisect` and `asv find`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.analysis.halving import narrow
from jaxwatch.builds.revisions import spans
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.questions.cases import compare_cases, outcomes_of
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.trial import HALF, LITTLE, MOST, Trial
from jaxwatch.metrics import STATUS
from jaxwatch.model import Build, Cause, Comparison, Revision, Verdict, Workload

log = logging.getLogger(__name__)

Visit = Callable[[Revision], object]


@dataclass
class Bisection:
    """Follows the changes of one workload through a line of revisions."""

    runner: Runner
    workload: Workload
    notes: list[str] = field(default_factory=list)
    on_visit: Visit = lambda revision: None

    def locate(self, known: Sequence[Comparison], line: Sequence[Revision]) -> list[Comparison]:
        """Find the step that is like the first known change, and all else that changed there.

        That step comes first in the list, which is empty where no step is confirmed.
        """
        wanted = self._followed = known[0]
        low, high = narrow(
            0, len(line) - 1, lambda *at: self._is_in_first_half(*(line[i] for i in at))
        )
        base, head = self.runner.install_together(line[low], line[high])
        if (base, head) != (wanted.base, wanted.head):
            log.info("Confirming %s to %s", base.label, head.label)
            known = self._changes_between(base, head, wanted)
        alike = [
            c for c in known if (c.series.name, c.verdict) == (wanted.series.name, wanted.verdict)
        ]
        suspects = tuple(revision.label for revision in line[low + 1 : high + 1])
        others = [change for change in known if change not in alike]
        return alike and [replace(alike[0], suspects=suspects if high > low + 1 else ()), *others]

    def into_branch(self, step: Comparison) -> Comparison | None:
        """For a step at a merge, find the same step at one commit of the merged branch."""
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
        return (self.into_branch(found) or found) if is_most_of(found, step) else None

    def _changes_between(self, base: Build, head: Build, wanted: Comparison) -> list[Comparison]:
        if wanted.metric is not STATUS:
            return compare_cases(self.runner, [self.workload], base, head).changes
        seen = Trial(self.runner, self.workload, base, head).shows(wanted)
        found = replace(wanted, base=base, head=head, reason=seen.reason, cause=Cause())
        return [found] if seen.answer == "yes" else []

    def _is_in_first_half(self, *three: Revision) -> bool | None:
        """Whether the change is before the middle one of three, or None if that cannot tell."""
        log.info("Testing %s", three[1].label)
        self.on_visit(three[1])
        try:
            low, middle, high = self.runner.install_together(*three)
        except BrokenRevision as error:
            _step_around(three[1], error)
            return None
        change, (outcome,) = self._followed, outcomes_of(self.runner, self.workload, middle)
        if change.is_step and not outcome.ran and outcome.get(change.series.key) is None:
            _step_around(three[1], outcome.reason)
            return None
        first = Trial(self.runner, self.workload, low, middle).shows(change)
        if first.share is None and first.answer == "unknown":
            _step_around(three[1], first.reason)
            return None
        if first.share is None or not LITTLE < first.share < MOST:
            return first.answer == "yes" if first.share is None else first.share > HALF
        # Both halves have some of it, so the search goes on with the greater part alone.
        second = Trial(self.runner, self.workload, middle, high).shows(change)
        greater = second if (second.share or 0) > first.share else first
        assert greater.values
        before, after = greater.values
        self._followed = replace(change, before=before, after=after, ratio=greater.ratio)
        return greater is first


def is_most_of(part: Comparison, whole: Comparison) -> bool:
    """Whether a step makes up enough of a change over a longer range to be named as its cause."""
    return not part.is_step or part.size >= HALF * whole.size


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
        if any(outcome.get(series.metric.name) is not None for series in part.series):
            return build
        reason = outcome.reason or reason
    _step_around(revision, reason)
    return None


def _step_around(revision: Revision, reason: object) -> None:
    log.warning("Stepping around %s: %s", revision.label, reason)
