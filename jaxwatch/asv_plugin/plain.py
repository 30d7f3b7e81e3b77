"""Ordinary asv benchmarks, which do not use the probe, as subjects of a comparison."""

import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path

from asv.runner import BENCHMARK_RUN_SCRIPT

from jaxwatch.asv_plugin.environment import runner_variables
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
        interpreter = side.environment.interpreter
        script = [BENCHMARK_RUN_SCRIPT, mode, self.case.package_dir, self.case.owner, "{}", *args]
        try:
            done = subprocess.run(
                [interpreter.executable, *script],
                cwd=folder,
                env=runner_variables(interpreter),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            raise ProbeFailure("timeout", f"it did not finish within {self.timeout:g} s") from None
        if done.returncode:
            summary = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise ProbeFailure("error" if done.returncode > 0 else "crash", summary, done.stderr)
