"""Answers asv's requests for the probe's metrics without a process of asv's for each value.

The benchmark methods would give the same values. But one measurement yields several metrics, and
one import of JAX can serve every fork. That takes a third off a run.
"""

import json
from pathlib import Path
from typing import Any

from asv import runner, util

from jaxwatch.asv_plugin import suite
from jaxwatch.probe.client import Probe, ProbeFailure, Values, as_asv_result
from jaxwatch.probe.process import Interpreter

_get_spawner_as_asv_does = runner.get_spawner


def get_spawner(env: Any, benchmark_dir: str, launch_method: Any) -> Any:
    if isinstance(launch_method, ProbeSpawner):
        return launch_method
    return _get_spawner_as_asv_does(env, benchmark_dir, "spawn")


class ProbeSpawner(runner.Spawner):
    def __init__(self, env: Any, benchmarks: Any, interpreter: Interpreter) -> None:
        super().__init__(env, benchmarks.benchmark_dir)
        self._probe = Probe(interpreter)
        self._series = {
            series.runner_id: series
            for series in suite.selected_series(benchmarks)
            if "task" in series.benchmark and series.benchmark["type"] != "time"
        }
        subjects = suite.subjects_of(benchmarks)
        self._subjects = {named.benchmark: s for s in subjects for named in s.metrics.values()}
        self._taken: dict[tuple[Any, int], list[Values] | ProbeFailure] = {}

    def run(
        self, name: str, params_str: str, profile_path: str, result_file_name: str, **options: Any
    ) -> tuple[str, int]:
        series = self._series.get(name)
        if not series or profile_path != "None" or json.loads(params_str).get("cpu_affinity"):
            output, status = super().run(
                name, params_str, profile_path, result_file_name, **options
            )
            return output, status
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
            status = util.TIMEOUT_RETCODE if taken.kind == "timeout" else 1
            return f"{taken.details}\n{taken}", status
        Path(result_file_name).write_text(json.dumps(as_asv_result(taken, series.metric)))
        return "", 0

    def close(self) -> None:
        self._probe.close()
