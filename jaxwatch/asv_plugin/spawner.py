"""Answers asv's requests for the probe's metrics without a process of asv's for each value.

The benchmark methods would give the same values. But one measurement yields several metrics, and
one import of JAX can serve every fork. That takes a third off a run.
"""

import json
from pathlib import Path
from typing import Any

from asv import runner, util

from jaxwatch.asv_plugin import suite
from jaxwatch.asv_plugin.environment import run_asv_script
from jaxwatch.probe.client import Probe, ProbeFailure, Values, as_asv_result
from jaxwatch.probe.process import Interpreter, describe_exit

_get_spawner_as_asv_does = runner.get_spawner


def get_spawner(env: Any, benchmark_dir: str, launch_method: Any) -> Any:
    if isinstance(launch_method, ProbeSpawner):
        return launch_method
    return _get_spawner_as_asv_does(env, benchmark_dir, "spawn")


class ProbeSpawner(runner.Spawner):
    def __init__(self, env: Any, benchmarks: Any, interpreter: Interpreter) -> None:
        super().__init__(env, benchmarks.benchmark_dir)
        self._interpreter, self._probe = interpreter, Probe(interpreter)
        self._series = {
            series.runner_id: series
            for series in suite.selected_series(benchmarks)
            if "task" in series.benchmark and series.benchmark["type"] != "time"
        }
        subjects = suite.subjects_of(benchmarks)
        self._subjects = {named.benchmark: s for s in subjects for named in s.metrics.values()}
        self._taken: dict[tuple[Any, int], list[Values] | ProbeFailure] = {}

    def run(
        self,
        name: str,
        params_str: str,
        profile_path: str,
        result_file_name: str,
        timeout: float,
        cwd: str,
    ) -> tuple[str, int]:
        series = self._series.get(name)
        try:
            if series and profile_path == "None" and not json.loads(params_str).get("cpu_affinity"):
                Path(result_file_name).write_text(json.dumps(self._value(series)))
                return "", 0
            arguments = [
                "run",
                self.benchmark_dir,
                name,
                params_str,
                profile_path,
                result_file_name,
            ]
            done = run_asv_script(self._interpreter, arguments, timeout, cwd)
        except ProbeFailure as failure:
            status = util.TIMEOUT_RETCODE if failure.kind == "timeout" else 1
            return f"{failure.details}\n{failure}", status
        ending = f"\nthe process {describe_exit(done.returncode)}" if done.returncode < 0 else ""
        return done.stdout + done.stderr + ending, done.returncode

    def _value(self, series: suite.Series) -> Any:
        subject, count = self._subjects[series.name], series.benchmark["samples"]
        if (subject, count) not in self._taken:
            try:
                answers = self._probe.sample(subject.case, subject.task, count, subject.timeout)
            except ProbeFailure as failure:
                self._taken[subject, count] = failure
            else:
                self._taken[subject, count] = answers
        taken = self._taken[subject, count]
        if isinstance(taken, ProbeFailure):
            raise taken
        return as_asv_result(taken, series.metric)

    def close(self) -> None:
        self._probe.close()
