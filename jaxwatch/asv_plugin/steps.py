"""The steps in one machine's stored history, and their confirmation by paired measurement."""

import dataclasses
import itertools
import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from pydantic import TypeAdapter, ValidationError

from jaxwatch.analysis.findings import Finding
from jaxwatch.analysis.steps import JudgedStep, Step, find_steps
from jaxwatch.asv_plugin import project, suite
from jaxwatch.asv_plugin.storage import stored_lines
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.subjects import Subject, open_side

log = logging.getLogger(__name__)

CONFIRMATIONS_FILE = "confirmations.jsonl"  # asv would take a .json file for a result.


@dataclass(frozen=True)
class Confirmation:
    before: str
    after: str
    version: str
    finding: Finding


class StoredSteps:
    def __init__(self, conf: Any, benchmarks: Benchmarks, machine: str) -> None:
        self._conf, self._benchmarks = conf, benchmarks
        self._machine = machine
        self._path = Path(conf.results_dir, self._machine, CONFIRMATIONS_FILE)
        self._series = {series.name: series for series in suite.selected_series(benchmarks)}
        self._confirmations = _read(self._path)
        if not self._path.parent.is_dir():
            raise JaxwatchError(
                f"There are no results of the machine '{self._machine}' in {conf.results_dir}. "
                "Measure some with 'asv run', or name another with --machine."
            )

    def judged(self, among: Collection[str] | None = None) -> list[JudgedStep]:
        """Oldest first. With `among`, as if only those commits had been measured."""
        known = {
            (c.before, c.after, c.finding.benchmark, c.version): c.finding
            for c in self._confirmations
        }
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
                key = (*_ends(step), step.benchmark, benchmark["version"])
                found.append(JudgedStep(step, benchmark["unit"], known.get(key)))
        return found

    def confirm(self, among: Collection[str] | None = None) -> None:
        """Measure each open step's two revisions alternately. Saves as it goes, so it resumes."""
        open_steps = [
            judged.step
            for judged in self.judged(among)
            if judged.evidence == "not confirmed" and not judged.confirmation
        ]
        subjects = suite.subjects_of(self._benchmarks)
        for ends, group in itertools.groupby(open_steps, _ends):
            steps = list(group)
            labels = (steps[0].before.label, steps[0].after.label)
            log.info("Confirming %d steps from %s to %s", len(steps), *labels)
            try:
                findings = self._measure(*ends, _only(subjects, {step.benchmark for step in steps}))
            except BrokenRevision as error:
                log.warning(
                    "Left unconfirmed, because one of %s and %s is broken: %s", *labels, error
                )
                continue
            for finding in findings:
                if finding.ratio is None:  # Not stored, so that the next run tries again.
                    log.warning("%s gave no value: %s", finding.benchmark, finding.reason)
                    continue
                version = self._series[finding.benchmark].benchmark["version"]
                self._confirmations.append(Confirmation(*ends, version, finding))
            adapter = TypeAdapter(Confirmation)
            write_whole(
                self._path, b"".join(adapter.dump_json(c) + b"\n" for c in self._confirmations)
            )

    def _measure(self, before: str, after: str, subjects: list[Subject]) -> list[Finding]:
        environments = project.environments(self._conf)
        old, new = map(project.history().resolve, (before, after))
        with open_side(environments, old) as base, open_side(environments, new) as head:
            return compare(subjects, base, head, shortcut=False).findings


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


def _read(path: Path) -> list[Confirmation]:
    adapter = TypeAdapter(Confirmation)
    lines = path.read_text("utf-8-sig", "replace").split("\n") if path.exists() else []
    confirmations = []
    for number, line in enumerate(lines, start=1):
        try:
            confirmations += [adapter.validate_json(line)] if line.strip() else []
        except ValidationError:
            raise JaxwatchError(
                f"Line {number} of {path} is damaged. Delete that line, and run 'jaxwatch confirm'."
            ) from None
    return confirmations
