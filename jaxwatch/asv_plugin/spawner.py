"""Answers asv's requests for the probe's metrics without a process of asv's for each value.

The benchmark methods would give the same values. But one measurement yields several metrics, and
one import of JAX can serve every fork. That takes a third off a run.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from asv import runner, util

from jaxwatch.asv_plugin.environment import interpreter_for, require_no_trouble_in
from jaxwatch.model import Workload
from jaxwatch.probe.client import Probe, ProbeFailure, Values, as_asv_result
from jaxwatch.probe.process import Interpreter, describe_exit
from jaxwatch.track.pairs import Samples
from jaxwatch.workloads.asv_script import PLAIN_TASKS, run_script
from jaxwatch.workloads.suite import Suite, runner_id

WARM_SAMPLES = 5  # Processes.


class ProbeSpawner(runner.Spawner):
    """Starts each benchmark's processes, with that benchmark's libraries."""

    def __init__(self, env: Any, suite: Suite, paired: Samples | None = None) -> None:
        """`paired` is what comparisons have just measured of this build."""
        super().__init__(env, suite.folder)
        parts = [part for workload in suite.workloads() for part in workload.by_task()]
        self._series = {runner_id(s): (s, part) for part in parts for s in part.series}
        self._benchmarks = suite.benchmarks
        self._probe: tuple[Interpreter, Probe] | None = None
        self._taken: Samples = paired or {}
        self._failures: dict[Workload, ProbeFailure] = {}

    def run(
        self,
        name: str,
        params_str: str,
        profile_path: str,
        result_file_name: str,
        timeout: float,
        cwd: str,
    ) -> tuple[str, int]:
        series, part = self._series[name]
        benchmark = self._benchmarks[series.benchmark]
        options = json.loads(params_str)
        is_asvs = part.task in PLAIN_TASKS or (benchmark["type"] == "time" and options)
        if is_asvs or profile_path != "None" or options.get("cpu_affinity"):
            words = ["run", name, params_str, profile_path, result_file_name]
            return self._script(part, words, timeout, cwd)
        if isinstance(
            taken := self._samples(part, benchmark.get("samples", WARM_SAMPLES)), ProbeFailure
        ):
            if series.metric.name not in taken.values:  # Or only a later stage failed.
                return self._failed(part, taken)
            taken = [taken.values]
        Path(result_file_name).write_text(json.dumps(as_asv_result(taken, series.metric.name)))
        return "", 0

    def create_setup_cache(self, name: str, timeout: float, params_str: str) -> tuple[Any, Any]:
        part = next(part for series, part in self._series.values() if series.benchmark == name)
        folder = tempfile.mkdtemp()
        output, status = self._script(part, ["setup_cache", name, params_str], timeout, folder)
        if status:
            shutil.rmtree(folder, ignore_errors=True)
        return (None, output) if status else (folder, None)

    def close(self) -> None:
        if self._probe:
            self._probe[1].close()

    def _script(
        self, part: Workload, words: list[str], timeout: float, cwd: str
    ) -> tuple[str, int]:
        try:
            arguments = [words[0], self.benchmark_dir, *words[1:]]
            done = run_script(
                interpreter_for(self.env, part),
                arguments,
                timeout,
                cwd,
                *(str(Path(word).parent) for word in words[3:]),
            )
        except ProbeFailure as failure:
            return self._failed(part, failure)
        if done.returncode:
            require_no_trouble_in(self.env, part)
        ending = f"\nthe process {describe_exit(done.returncode)}" if done.returncode < 0 else ""
        return done.stdout + done.stderr + ending, done.returncode

    def _samples(self, part: Workload, count: int) -> list[Values] | ProbeFailure:
        """None where the case is unsupported."""
        taken = self._taken.setdefault((part.name, part.task), [])
        try:
            if len(taken) < count and part not in self._failures:
                interpreter = interpreter_for(self.env, part)
                if not self._probe or self._probe[0] != interpreter:
                    self.close()
                    self._probe = interpreter, Probe(interpreter)
                taken += self._probe[1].sample(
                    part.case, part.task, count - len(taken), part.timeout
                )
        except ProbeFailure as failure:
            self._failures[part] = failure
        return self._failures.get(part) or taken[:count]

    def _failed(self, part: Workload, failure: ProbeFailure) -> tuple[str, int]:
        require_no_trouble_in(self.env, part)
        status = util.TIMEOUT_RETCODE if failure.kind == "timeout" else 1
        return f"{failure.details}\n{failure}", status
