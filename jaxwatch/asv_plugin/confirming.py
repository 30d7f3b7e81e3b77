"""Measures stored steps alternately: whether each is real, what caused it, and whether it lasts."""

import dataclasses
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from jaxwatch.analysis.changes import is_confirmed
from jaxwatch.analysis.findings import Blame, Finding, with_phases
from jaxwatch.analysis.steps import JudgedStep, Record
from jaxwatch.asv_plugin import confirmations, project, suite
from jaxwatch.asv_plugin.confirmations import Confirmation
from jaxwatch.asv_plugin.machine import require_same_hardware, stand_in_for
from jaxwatch.asv_plugin.steps import StoredSteps
from jaxwatch.builds.backends import chosen_backend
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.changes import changes_in, with_blame
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.subjects import Subject, open_side

log = logging.getLogger(__name__)

Ends = tuple[str, str]


def confirm(
    stored: StoredSteps,
    among: Collection[str] | None = None,
    at_least: float = 1,
    stand_in: bool = False,
) -> None:
    """It resumes: what has a stored verdict is not measured again."""
    if not stand_in:
        remedy = "With --stand-in, verdicts from here are stored and marked as such."
        require_same_hardware(stored.conf, stored.machine, remedy)
    examiner = _Examiner(stored)
    examiner.confirm_steps(among, at_least)
    examiner.follow_up(among)


class _Examiner:
    def __init__(self, stored: StoredSteps) -> None:
        self._stored = stored
        self._here = stand_in_for(stored.conf, stored.machine)
        self._environments = project.environments(stored.conf)
        self._subjects = suite.subjects_of(stored.benchmarks)

    def confirm_steps(self, among: Collection[str] | None, at_least: float) -> None:
        waiting = [
            judged
            for judged in self._stored.judged(among)
            if judged.step.after.backend == chosen_backend()
            and (is_confirmed(judged) or judged.step.is_at_least(at_least))
            and self._lacks_verdict(judged)
        ]
        for _, group in itertools.groupby(waiting, lambda j: _ends(j.step.before, j.step.after)):
            steps = list(group)
            before, after = steps[0].step.before, steps[0].step.after
            log.info("Confirming %d steps from %s to %s", len(steps), before.label, after.label)
            _unless_broken(self._examine, before, after, steps)

    def follow_up(self, among: Collection[str] | None) -> None:
        """Stored timings are too noisy to say what is left of a regression many releases later."""
        groups: dict[Ends, list[tuple[JudgedStep, Record]]] = defaultdict(list)
        for judged, last in self._stored.unsettled(among):
            known = judged.follow_up
            is_done = known and known.commit == last.commit and self._counts(known.other_hardware)
            if last.backend == chosen_backend() and not is_done:
                groups[_ends(judged.step.before, last)].append((judged, last))
        for group in groups.values():
            steps = [judged for judged, _ in group]
            before, last = steps[0].step.before, group[0][1]
            log.info("Following %d regressions from %s to %s", len(steps), before.label, last.label)
            _unless_broken(self._measure_what_is_left, before, last, steps)

    def _lacks_verdict(self, judged: JudgedStep) -> bool:
        if not judged.confirmation or not self._counts(judged.other_hardware):
            return True
        return is_confirmed(judged) and not judged.blame

    def _counts(self, other_hardware: str | None) -> bool:
        """The machine's own hardware takes up again what a stand-in has judged."""
        return not other_hardware or bool(self._here)

    def _examine(self, ends: Ends, steps: list[JudgedStep]) -> None:
        environments, here = self._environments, self._here
        old, new = map(project.history().resolve, ends)
        # Blame compares its own ratios with the finding's, so both must come from here.
        findings = [j.confirmation for j in steps if j.confirmation and j.other_hardware == here]
        unmeasured = {j.step.benchmark for j in steps} - {f.benchmark for f in findings}
        with open_side(environments, old) as base, open_side(environments, new) as head:
            # Screened, because on a shared machine most stored steps are its own drift.
            wanted = _only(self._subjects, unmeasured)
            findings += compare(wanted, base, head, shortcut=False, screen=True).findings
            findings = with_phases(findings)
            self._store(ends, findings, {}, here)
            changes = changes_in(findings, base, head)
            blamed = with_blame(environments, self._subjects, changes, base, head)
        blames = {change.finding.benchmark: change.blame for change in blamed if change.finding}
        self._store(ends, [f for f in findings if f.benchmark in blames], blames, here)
        if here:
            self._store(ends, *_lent_to_own_verdicts(steps, findings, blames, here), None)

    def _measure_what_is_left(self, ends: Ends, steps: list[JudgedStep]) -> None:
        old, new = map(project.history().resolve, ends)
        wanted = _only(self._subjects, {judged.step.benchmark for judged in steps})
        with open_side(self._environments, old) as base, open_side(self._environments, new) as head:
            findings = compare(wanted, base, head, shortcut=False).findings
        self._store(ends, findings, {}, self._here)

    def _store(
        self, ends: Ends, findings: Iterable[Finding], blames: dict[str, Blame], here: str | None
    ) -> None:
        new = []
        for finding in findings:
            if finding.ratio is None:  # Not stored, so that the next run tries again.
                log.warning("%s gave no value: %s", finding.benchmark, finding.reason)
                continue
            version = self._stored.series[finding.benchmark].benchmark["version"]
            blame = blames.get(finding.benchmark)
            new.append(Confirmation(*ends, version, finding, blame, chosen_backend(), here))
        confirmations.add(self._stored.folder, new)


def _unless_broken(
    measure: Callable[[Ends, list[JudgedStep]], None],
    before: Record,
    after: Record,
    steps: list[JudgedStep],
) -> None:
    try:
        measure(_ends(before, after), steps)
    except BrokenRevision as error:
        labels = (before.label, after.label)
        log.warning("Left unconfirmed, because one of %s and %s is broken: %s", *labels, error)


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


def _ends(before: Record, after: Record) -> Ends:
    return before.commit, after.commit


def _only(subjects: Iterable[Subject], benchmarks: set[str]) -> list[Subject]:
    narrowed = (
        dataclasses.replace(
            s, metrics={m: n for m, n in s.metrics.items() if n.benchmark in benchmarks}
        )
        for s in subjects
    )
    return [subject for subject in narrowed if subject.metrics]
