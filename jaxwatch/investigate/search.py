"""Finds the commit at which a benchmark changed, or says that there is none."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from jaxwatch.analysis.bisection import narrow
from jaxwatch.analysis.findings import Finding, Kind, of_kind
from jaxwatch.builds.environments import Environments
from jaxwatch.builds.revisions import Revision
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate import halving
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.outcomes import value_in
from jaxwatch.investigate.subjects import Subject, open_side

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Culprit:
    finding: Finding  # Between `last_good` and the last suspect if confirmed, else over the range.
    last_good: Revision
    suspects: Sequence[Revision]  # More than one where those before the last do not run.
    is_confirmed: bool


def search(
    environments: Environments,
    revisions: Sequence[Revision],
    subjects: Sequence[Subject],
    wanted: Kind,
    on_visit: Callable[[Revision], None],
) -> Culprit | None:
    """The greatest change of the wanted kind over `revisions`, which come oldest first."""
    searcher = _Searcher(environments, revisions, wanted, on_visit)
    low = searcher.first_that_runs(range(len(revisions)), subjects)
    high = searcher.first_that_runs(range(len(revisions) - 1, low, -1), subjects)
    overall = searcher.greatest_change(low, high, subjects)
    if overall is None:
        return None
    subject = next(
        dataclasses.replace(subject, metrics={overall.metric: named})
        for subject in subjects
        if (named := subject.metrics.get(overall.metric)) and named.benchmark == overall.benchmark
    )
    log.info("%s changes %.3g-fold over the range", overall.benchmark, overall.ratio)
    ends = (low, high)
    low, high = narrow(low, high, lambda *three: searcher.is_in_first_half(three, subject, overall))
    step = overall if (low, high) == ends else searcher.greatest_change(low, high, [subject])
    return Culprit(step or overall, revisions[low], revisions[low + 1 : high + 1], bool(step))


@dataclass
class _Searcher:
    environments: Environments
    revisions: Sequence[Revision]
    wanted: Kind
    on_visit: Callable[[Revision], None]

    def first_that_runs(self, indices: range, subjects: Sequence[Subject]) -> int:
        for index in indices:
            if self.runs(index, subjects):
                return index
        raise JaxwatchError(
            "The benchmark gives a value on fewer than two commits of the range. Widen the range, "
            "or see why with 'asv run --show-stderr'."
        )

    def runs(self, index: int, subjects: Sequence[Subject]) -> bool:
        revision = self.revisions[index]
        log.info("Testing %s (%d of %d)", revision.label, index + 1, len(self.revisions))
        self.on_visit(revision)
        try:
            with open_side(self.environments, revision) as side:
                for subject in subjects:
                    (outcome,) = subject.measure(side)
                    if any(value_in(outcome, metric) is not None for metric in subject.metrics):
                        return True
            reason = str(outcome) if isinstance(outcome, Exception) else "it lacks this metric"
        except BrokenRevision as error:
            reason = str(error)
        log.warning("Stepping around %s: %s", revision.label, reason)
        return False

    def greatest_change(self, low: int, high: int, subjects: Sequence[Subject]) -> Finding | None:
        with (
            open_side(self.environments, self.revisions[low]) as base,
            open_side(self.environments, self.revisions[high]) as head,
        ):
            changes = of_kind(compare(subjects, base, head).findings, self.wanted)
        return max(changes, key=halving.size_of, default=None)

    def is_in_first_half(
        self, three: Sequence[int], subject: Subject, overall: Finding
    ) -> bool | None:
        if not self.runs(three[1], [subject]):
            return None
        with ExitStack() as stack:
            sides = [
                stack.enter_context(open_side(self.environments, self.revisions[i])) for i in three
            ]
            return halving.is_in_first_half(subject, overall, sides)
