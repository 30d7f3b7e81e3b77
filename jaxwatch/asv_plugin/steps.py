"""The steps in one machine's stored history, and their confirmation by paired measurement."""

import dataclasses
import itertools
import logging
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.analysis.findings import Blame, Finding, with_phases
from jaxwatch.analysis.steps import JudgedStep, Step, find_steps
from jaxwatch.asv_plugin import confirmations, project, suite
from jaxwatch.asv_plugin.confirmations import Confirmation
from jaxwatch.asv_plugin.machine import require_same_hardware, stand_in_for
from jaxwatch.asv_plugin.storage import stored_lines
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.history.backends import chosen_backend
from jaxwatch.investigate.changes import changes_in, with_blame
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.subjects import Subject, open_side

log = logging.getLogger(__name__)

_REAL = ("exact", "confirmed")


class StoredSteps:
    def __init__(self, conf: Any, benchmarks: Benchmarks, machine: str) -> None:
        self._conf, self._benchmarks = conf, benchmarks
        self._machine = machine
        self._folder = Path(conf.results_dir, self._machine)
        self._series = {series.name: series for series in suite.selected_series(benchmarks)}
        if not self._folder.is_dir():
            raise JaxwatchError(
                f"There are no results of the machine '{self._machine}' in {conf.results_dir}. "
                "Measure some with 'asv run', or name another with --machine."
            )

    def judged(self, among: Collection[str] | None = None) -> list[JudgedStep]:
        """Oldest first. With `among`, as if only those commits had been measured."""
        known = {c.key: c for c in confirmations.read(self._folder)}
        found = []
        for records in stored_lines(self._conf, self._machine, self._benchmarks):
            line = [record for record in records if among is None or record.commit in among]
            position = {record.commit: index for index, record in enumerate(line)}
            steps = [
                s
                for name, series in self._series.items()
                for s in find_steps(line, name, series.metric)
            ]
            for step in sorted(
                steps, key=lambda s: (position[s.after.commit], position[s.before.commit])
            ):
                benchmark = self._series[step.benchmark].benchmark
                key = (*_ends(step), step.benchmark, benchmark["version"], step.after.backend)
                check = known.get(key)
                verdict = (check.finding, check.blame, check.other_hardware) if check else (None,)
                found.append(JudgedStep(step, benchmark["unit"], *verdict))
        return found

    def confirm(
        self, among: Collection[str] | None = None, at_least: float = 1, stand_in: bool = False
    ) -> None:
        """Measure each open step's two revisions alternately, and blame it. It resumes."""
        if not stand_in:
            remedy = "With --stand-in, verdicts from here are stored and marked as such."
            require_same_hardware(self._conf, self._machine, remedy)
        here = stand_in_for(self._conf, self._machine)
        open_steps = [
            judged
            for judged in self.judged(among)
            if judged.step.after.backend == chosen_backend()
            and (judged.evidence in _REAL or judged.step.is_at_least(at_least))
            and _is_open(judged, here)
        ]
        for ends, group in itertools.groupby(open_steps, lambda judged: _ends(judged.step)):
            steps = list(group)
            labels = (steps[0].step.before.label, steps[0].step.after.label)
            log.info("Confirming %d steps from %s to %s", len(steps), *labels)
            try:
                self._examine(ends, steps, here)
            except BrokenRevision as error:
                log.warning(
                    "Left unconfirmed, because one of %s and %s is broken: %s", *labels, error
                )

    def _examine(self, ends: tuple[str, str], steps: list[JudgedStep], here: str | None) -> None:
        environments = project.environments(self._conf)
        subjects = suite.subjects_of(self._benchmarks)
        old, new = map(project.history().resolve, ends)
        # Blame compares its own ratios with the finding's, so both must come from here.
        findings = [j.confirmation for j in steps if j.confirmation and j.other_hardware == here]
        unmeasured = {j.step.benchmark for j in steps} - {f.benchmark for f in findings}
        with open_side(environments, old) as base, open_side(environments, new) as head:
            # Screened, because on a shared machine most stored steps are its own drift.
            wanted = _only(subjects, unmeasured)
            findings += compare(wanted, base, head, shortcut=False, screen=True).findings
            findings = with_phases(findings)
            self._store(ends, findings, {}, here)
            changes = changes_in(findings, base, head)
            blamed = with_blame(environments, subjects, changes, base, head)
        blames = {change.finding.benchmark: change.blame for change in blamed if change.finding}
        self._store(ends, [f for f in findings if f.benchmark in blames], blames, here)
        if here:
            self._store(ends, *_lent_to_own_verdicts(steps, findings, blames, here), None)

    def _store(
        self,
        ends: tuple[str, str],
        findings: list[Finding],
        blames: dict[str, Blame],
        here: str | None,
    ) -> None:
        new = []
        for finding in findings:
            if finding.ratio is None:  # Not stored, so that the next run tries again.
                log.warning("%s gave no value: %s", finding.benchmark, finding.reason)
                continue
            version = self._series[finding.benchmark].benchmark["version"]
            blame = blames.get(finding.benchmark)
            new.append(Confirmation(*ends, version, finding, blame, chosen_backend(), here))
        confirmations.add(self._folder, new)


def _is_open(judged: JudgedStep, here: str | None) -> bool:
    """The machine's own hardware also takes up what a stand-in has judged."""
    if not judged.confirmation or (judged.other_hardware and not here):
        return True
    return judged.evidence in _REAL and not judged.blame


def _lent_to_own_verdicts(
    steps: list[JudgedStep], findings: list[Finding], blames: dict[str, Blame], here: str
) -> tuple[list[Finding], dict[str, Blame]]:
    """The machine's own verdicts stay. They take a stand-in's blame where it saw the same."""
    kinds = {finding.benchmark: finding.kind for finding in findings}
    own = [judged.confirmation for judged in steps if not judged.other_hardware]
    alike = [f for f in own if f and f.benchmark in blames and kinds[f.benchmark] == f.kind]
    return alike, {
        name: Blame(blame.layer, f"{blame.evidence} Found on {here}.")
        for name, blame in blames.items()
    }


def _ends(step: Step) -> tuple[str, str]:
    return step.before.commit, step.after.commit


def _only(subjects: Iterable[Subject], benchmarks: set[str]) -> list[Subject]:
    narrowed = (
        dataclasses.replace(
            s, metrics={m: n for m, n in s.metrics.items() if n.benchmark in benchmarks}
        )
        for s in subjects
    )
    return [subject for subject in narrowed if subject.metrics]
