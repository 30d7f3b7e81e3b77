"""The steps in one machine's stored history, with the verdicts that are stored beside them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.analysis.changes import SeriesHistory
from jaxwatch.analysis.steps import FollowUp, JudgedStep, Record, find_steps
from jaxwatch.asv_plugin import confirmations, suite
from jaxwatch.asv_plugin.confirmations import Confirmation
from jaxwatch.asv_plugin.machine import is_unsteady
from jaxwatch.asv_plugin.storage import stored_lines
from jaxwatch.errors import JaxwatchError

# By the older commit, benchmark, version and back end, and then by the newer commit.
_Verdicts = dict[tuple[str, ...], dict[str, Confirmation]]


class StoredSteps:
    def __init__(self, conf: Any, benchmarks: Benchmarks, machine: str) -> None:
        self.conf, self.benchmarks, self.machine = conf, benchmarks, machine
        self.folder = Path(conf.results_dir, machine)
        self.series = {series.name: series for series in suite.selected_series(benchmarks)}
        if not self.folder.is_dir():
            raise JaxwatchError(
                f"There are no results of the machine '{machine}' in {conf.results_dir}. "
                "Measure some with 'asv run', or name another with --machine."
            )

    def judged(self, among: Collection[str] | None = None) -> list[JudgedStep]:
        """Oldest first. With `among`, as if only those commits had been measured."""
        return [judged for _, steps in self._lines(among) for judged in steps]

    def unsettled(self, among: Collection[str] | None = None) -> list[tuple[JudgedStep, Record]]:
        """Confirmed regressions not known to have ended, each with its series' last revision."""
        is_steady = not is_unsteady(self.conf, self.machine)
        found = []
        for line, steps in self._lines(among):
            by_name = defaultdict(list)
            for judged in steps:
                by_name[judged.step.benchmark].append(judged)
            for name, own in by_name.items():
                history = SeriesHistory(line, name, own[0].step.metric, own[0].unit, own, is_steady)
                found += history.unsettled()
        return found

    def _lines(
        self, among: Collection[str] | None
    ) -> Iterator[tuple[list[Record], list[JudgedStep]]]:
        known: _Verdicts = defaultdict(dict)
        for each in confirmations.read(self.folder):
            start = (each.before, each.finding.benchmark, each.version, each.backend)
            known[start][each.after] = each
        for records in stored_lines(self.conf, self.machine, self.benchmarks):
            line = [record for record in records if among is None or record.commit in among]
            yield line, list(self._judge(line, known))

    def _judge(self, line: list[Record], known: _Verdicts) -> Iterator[JudgedStep]:
        position = {record.commit: index for index, record in enumerate(line)}
        steps = [s for name, x in self.series.items() for s in find_steps(line, name, x.metric)]
        steps.sort(key=lambda s: (position[s.after.commit], position[s.before.commit]))
        for step in steps:
            benchmark = self.series[step.benchmark].benchmark
            start = (step.before.commit, step.benchmark, benchmark["version"], step.after.backend)
            checks = known.get(start, {})
            if not (check := checks.get(step.after.commit)):
                yield JudgedStep(step, benchmark["unit"], None)
                continue
            last = checks[max(checks, key=lambda commit: position.get(commit, -1))]
            follow_up = FollowUp(last.after, last.finding, last.other_hardware)
            yield JudgedStep(
                step, benchmark["unit"], check.finding, check.blame, check.other_hardware, follow_up
            )
