"""Settles what the record leaves open: neighbours without pairs, creep, and causes."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from jaxwatch.analysis.links import Link
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.causes.bisection import Bisection
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import Threshold
from jaxwatch.model import Build, Comparison, Revision
from jaxwatch.project import Project
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import Timeline, timelines
from jaxwatch.track import machines
from jaxwatch.track.neighbours import shared_results
from jaxwatch.track.pairs import Pairs, leaving_out_if_broken
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)


class Record:
    """Lets one machine add pairs and causes to some series of the shared record.

    With `among`, it looks only at those commits.
    """

    def __init__(
        self,
        project: Project,
        suite: Suite,
        machine: machines.Description,
        among: Collection[str] | None = None,
    ) -> None:
        self._project, self._suite, self._machine, self._among = project, suite, machine, among
        self._pairs = Pairs(project, machine["machine"])

    @classmethod
    def of_machine(cls, project: Project, suite: Suite, name: str | None) -> "Record":
        """Return the record at the revisions of that machine, or of this one, or else at all."""
        theirs = machines.own(project, name)
        commits = {result.commit for result in project.store.results(theirs["machine"])}
        is_here = not machines.other_hardware(project, theirs)
        here = theirs if is_here else machines.own(project)
        record = cls(project, suite, here, commits if commits or name else None)
        if not record._results():
            whose = f" of the machine '{name}'" if name else ""
            raise JaxwatchError(
                f"There are no results{whose} in {project.config.results_dir} for this back end "
                "and architecture. Measure some with 'asv run'."
            )
        return record

    def timelines(self) -> list[Timeline]:
        project, names = self._project, {series.name for series in self._suite.series}
        known = (self._results(), self._suite.benchmarks, project.is_steady)
        return timelines(project.store, project.history, *known, only=names)

    def differences(self) -> list[Comparison]:
        return [each for timeline in self.timelines() for each in timeline.differences()]

    def fill_in(self, at_least: float = 1) -> None:
        """Compare the neighbours without pairs, if their values differ by at least this factor."""
        wanted = []
        for levels in (row.levels for each in self.timelines() for row in each.rows):
            for high in range(1, len(levels.points)):
                found = levels.between(high - 1, high)
                is_large = found.ratio is not None and Threshold(at_least).is_met(*found.values)
                if found.evidence in ("none", "chain") and (at_least == 1 or is_large):
                    wanted.append(found)
        self._compare(wanted)

    def settle(self, at: Collection[str] | None = None) -> None:
        """Measure what only a chain suggests, and find each step's cause, all or `at` commits."""

        def is_asked(found: Comparison) -> bool:
            return at is None or found.base.commit in at or found.head.commit in at

        rows = [row for timeline in self.timelines() for row in timeline.rows]
        unsure = [
            each for row in rows for each in row.history.differences() if each.evidence == "chain"
        ]
        questions = [each for row in rows for each in row.history.open_questions()]
        self._compare(filter(is_asked, unsure + questions))
        self.blame(is_asked)

    def blame(self, is_asked: Callable[[Comparison], bool]) -> None:
        """Find the cause of each step that is asked for and has none yet."""
        steps = [
            replace(step, phase=timeline.phase_of(step, row))
            for timeline in self.timelines()
            for row in timeline.rows
            for step in row.history.differences()
            if step.is_step and not step.cause.evidence and is_asked(step)
        ]
        # Blame compares its own ratios with the step's, so that one must come from here too.
        self._compare(step for step in steps if not self._own(step))
        for runner, base, head, own in self._by_revisions(steps):
            with leaving_out_if_broken(base, head):
                old, new = runner.install_together(base, head)
                self._blame(runner, old, new, own)

    def _results(self) -> list[Result]:
        results = shared_results(self._project, self._machine["arch"])
        return [each for each in results if self._among is None or each.commit in self._among]

    def _compare(self, wanted: Iterable[Comparison]) -> None:
        for runner, base, head, own in self._by_revisions(wanted):
            log.info("Comparing %s with %s, in %d series", base.label, head.label, len(own))
            self.describe_machine()
            with leaving_out_if_broken(base, head):
                suite = self._suite.only({each.series.name for each in own})
                self._pairs.compare(runner, base, head, suite)

    def describe_machine(self) -> None:
        """Store this machine's description, since its comparisons join by its architecture."""
        if not self._project.store.machine(name := self._machine["machine"]):
            self._project.store.save_machine(self._machine)
            self._project.store.save_hardware(name, self._pairs.hardware)

    def has_history_of(self, base: Revision, head: Revision) -> bool:
        """Return whether both revisions can be installed here, and warn if not."""
        if all(self._project.history.find(each.commit) for each in (base, head)):
            return True
        log.warning("%s is passed over: it needs JAX's history, as from jax/main.", head.label)
        return False

    def _by_revisions(
        self, comparisons: Iterable[Comparison]
    ) -> Iterator[tuple[Runner, Revision, Revision, list[Comparison]]]:
        grouped = defaultdict(list)
        for each in comparisons:
            grouped[each.base.revision, each.head.revision].append(each)
        for (base, head), own in grouped.items():
            if self.has_history_of(base, head):
                with Runner(self._project.builds) as runner:
                    yield runner, base, head, own

    def _own(self, step: Comparison) -> Link | None:
        link = self._pairs.latest(step.series, step.base.commit, step.head.commit)
        return link if link and link.hardware == self._pairs.hardware else None

    def _blame(self, runner: Runner, base: Build, head: Build, steps: list[Comparison]) -> None:
        links = {step.series.name: link for step in steps if (link := self._own(step))}
        seen_here = [
            replace(link.comparison(step.series, base, head), phase=step.phase)
            for step in steps
            if (link := links.get(step.series.name)) and link.verdict == step.verdict
        ]
        if not seen_here:
            return
        log.info(
            "Finding the cause of %d steps from %s to %s", len(seen_here), base.label, head.label
        )
        largest = max(seen_here, key=lambda step: step.size).series
        for workload in self._suite.workloads():
            for step in with_causes(
                runner, [workload], [s for s in seen_here if s.workload == workload.name]
            ):
                if step.series == largest and step.cause.layer == "jax":
                    inner = Bisection(runner, workload.only([largest])).into_branch(step)
                    step = replace(
                        step, cause=replace(step.cause, commit=inner.head.commit if inner else None)
                    )
                self._pairs.store(step, links[step.series.name].taken_at)
