"""Ordinary asv benchmarks, which do not use the probe, as subjects of a comparison."""

import json
import math
import statistics
import tempfile
from pathlib import Path

from jaxwatch.asv_plugin.environment import run_asv_script
from jaxwatch.investigate.subjects import Side, Subject
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.client import Outcome, ProbeFailure, Values


class PlainBenchmark(Subject):
    def measure(self, *sides: Side) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for side in sides:
            try:
                outcomes.append(self._values(side))
            except (Unsupported, ProbeFailure) as outcome:
                outcomes.append(outcome)
        return outcomes

    def _values(self, side: Side) -> Values:
        with tempfile.TemporaryDirectory() as folder:
            if self.task == "asv-cached":
                self._run_script(side, folder, "setup_cache")
            self._run_script(side, folder, "run", "None", "value.json")
            value = json.loads(Path(folder, "value.json").read_text())
        if isinstance(value, dict):
            value = statistics.median(value["samples"])
        if not isinstance(value, int | float):
            raise ProbeFailure("error", f"it returned {value!r}, which is not a number")
        if math.isnan(value):
            raise Unsupported("it skipped itself")
        return dict.fromkeys(self.metrics, value)

    def _run_script(self, side: Side, folder: str, mode: str, *args: str) -> None:
        arguments = [mode, self.case.path, self.case.owner, "{}", *args]
        done = run_asv_script(side.environment.interpreter, arguments, self.timeout, folder)
        if done.returncode:
            summary = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise ProbeFailure("error" if done.returncode > 0 else "crash", summary, done.stderr)
