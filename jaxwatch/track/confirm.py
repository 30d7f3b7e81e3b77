"""Measures stored steps alternately: whether each is real, what caused it, and whether it lasts."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from jaxwatch.analysis.judging import with_phases
from jaxwatch.analysis.steps import is_confirmed
from jaxwatch.builds.backends import chosen_backend
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.blame import with_causes
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import Threshold
from jaxwatch.model import Build, Cause, Comparison
from jaxwatch.project import Project
from jaxwatch.store.timelines import Timeline, timelines
from jaxwatch.track import machines
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)


class StoredSteps:
    """The steps of some series in one machine's results. With `among`, only at those commits."""

    def __init__(
        self,
        project: Project,
        suite: Suite,
        machine: str | None,
        among: Collection[str] | None = None,
    ) -> None:
        self._project, self._suite, self._among = project, suite, among
        self._described = machines.own(project, machine)
        self.machine = self._described["machine"]
        if not (project.store.folder / self.machine).is_dir():
            raise JaxwatchError(
                f"There are no results of the machine '{self.machine}' in "
                f"{project.config.results_dir}. Measure some with 'asv run', or name another with "
                "--machine."
            )
        is_stand_in = machines.other_hardware(project, self._described)
        self._stand_in = machines.summary(machines.hardware()) if is_stand_in else None

    def steps(self) -> list[Comparison]:
        return [step for timeline in self._timelines() for step in timeline.steps()]

    def confirm(self, at_least: float = 1, may_stand_in: bool = False) -> None:
        """Judges each step, and follows each regression. What has a stored verdict is left."""
        if not may_stand_in:
            remedy = "With --stand-in, verdicts from here are stored and marked as such."
            machines.require_same_hardware(self._project, self._described, remedy)
        waiting = [
            step
            for timeline in self._timelines(chosen_backend())
            for step in timeline.steps()
            if is_confirmed(step) or Threshold(at_least).is_met(*step.values)
            if not self._counts(step.confirmation)
            or (is_confirmed(step) and not step.cause.evidence)
        ]
        for (base, head), group in itertools.groupby(waiting, lambda step: (step.base, step.head)):
            steps = list(group)
            log.info("Confirming %d steps from %s to %s", len(steps), base.label, head.label)
            with self._runner(base, head) as runner:
                self._examine(runner, steps)
        for (base, last), names in self._to_follow().items():
            log.info("Following %d regressions from %s to %s", len(names), base.label, last.label)
            with self._runner(base, last) as runner:
                old, new = runner.install_together(base.revision, last.revision)
                comparer = Comparer(runner, old, new, shortcut=False)
                self._store(comparer.compare(self._suite.only(names).workloads()), self._stand_in)

    def _timelines(self, backend: str | None = None) -> list[Timeline]:
        project, selected = self._project, {(s.name, s.version) for s in self._suite.series}
        results = [
            result
            for result in project.store.results(self.machine)
            if result.can_be_repeated and backend in (None, result.backend)
            if self._among is None or result.commit in self._among
        ]
        return [
            replace(
                each, rows=[r for r in each.rows if (r.series.name, r.series.version) in selected]
            )
            for each in timelines(
                project.store, project.history, results, self._suite.benchmarks, project.is_steady
            )
        ]

    def _to_follow(self) -> dict[tuple[Build, Build], set[str]]:
        """Stored timings are too noisy to say what is left of a regression many releases later."""
        found = defaultdict(set)
        for row in (row for each in self._timelines(chosen_backend()) for row in each.rows):
            for step, last in row.history.unsettled():
                known = row.history.follow_up(step)
                if not (known and known.head == last.build and self._counts(known)):
                    found[step.base, last.build].add(step.series.name)
        return found

    def _counts(self, check: Comparison | None) -> bool:
        """The machine's own hardware takes up again what a stand-in has judged."""
        return check is not None and (not check.other_hardware or bool(self._stand_in))

    @contextmanager
    def _runner(self, base: Build, head: Build) -> Iterator[Runner]:
        try:
            with Runner(self._project.builds) as runner:
                yield runner
        except BrokenRevision as error:
            labels = (base.label, head.label)
            log.warning("Left unconfirmed, because one of %s and %s is broken: %s", *labels, error)

    def _examine(self, runner: Runner, steps: list[Comparison]) -> None:
        base, head = runner.install_together(steps[0].base.revision, steps[0].head.revision)
        checks = [step.confirmation for step in steps if step.confirmation]
        # Blame compares its own ratios with these, so both must come from here.
        found = [
            replace(c, base=base, head=head) for c in checks if c.other_hardware == self._stand_in
        ]
        unmeasured = {step.series.name for step in steps} - {each.series.name for each in found}
        # Screened, because on a shared machine most stored steps are its own drift.
        comparer = Comparer(runner, base, head, shortcut=False, screen=True)
        found = with_phases(found + comparer.compare(self._suite.only(unmeasured).workloads()))
        self._store(found, self._stand_in)
        blamed = with_causes(runner, self._suite.workloads(), [c for c in found if c.is_step])
        self._store(blamed, self._stand_in)
        # The machine's own verdicts stay. They take a stand-in's cause where it saw the same.
        own = {(c.series.name, c.verdict): c for c in checks if not c.other_hardware}
        for each in blamed if self._stand_in else ():
            if alike := own.get((each.series.name, each.verdict)):
                cause = Cause(each.cause.layer, f"{each.cause.evidence} Found on {self._stand_in}.")
                self._store([replace(alike, cause=cause)], None)

    def _store(self, comparisons: Iterable[Comparison], other_hardware: str | None) -> None:
        new = []
        for each in comparisons:
            if each.ratio is None:  # Not stored, so that the next run tries again.
                log.warning("%s gave no value: %s", each.series.name, each.reason)
            else:
                new.append(replace(each, other_hardware=other_hardware))
        self._project.store.add_comparisons(self.machine, chosen_backend(), new)
