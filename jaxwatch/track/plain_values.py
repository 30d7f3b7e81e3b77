"""Measures series on one build alone, which gives the plain values of asv's result files."""

import contextlib
import json
import marshal
import math
import pstats
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from asv_runner.statistics import compute_stats

from jaxwatch.builds.environments import Builds, Environment
from jaxwatch.investigate.runner import (
    Runner,
    environment_for,
    require_no_trouble_of_ours,
)
from jaxwatch.model import Build, Revision, Series, Workload
from jaxwatch.probe.caller.interpreter import describe_exit
from jaxwatch.probe.outcome import Outcome, ProbeFailure
from jaxwatch.probe.tasks import Task
from jaxwatch.store.results import Cell
from jaxwatch.workloads.asv_script import run_script
from jaxwatch.workloads.suite import Suite, runner_id

WARM_SAMPLES = 5  # Processes, for a benchmark that does not say how many it takes.
_ONE_CALL = {"number": 1, "repeat": 1, "warmup_time": 0, "rounds": 1}


@dataclass(frozen=True)
class Sampling:
    """The options of `asv run` that say how a plain value is taken."""

    attributes: Mapping[str, Any] = field(default_factory=dict)  # As from -a repeat=10.
    is_quick: bool = False  # One sample, to see whether it runs.
    is_profiled: bool = False
    keeps_samples: bool = False  # In the result file, beside their statistics.
    appends_samples: bool = False  # To those that an earlier run kept.


@dataclass(frozen=True)
class PlainValue:
    """What one series gave on one build: samples, a failure, or neither where it was skipped."""

    samples: Sequence[float] = ()
    calls_per_sample: int | None = None  # None for a single value, which has no statistics.
    failure: str = ""
    output: str = ""  # What it printed, or the traceback of its failure.
    profile: Path | None = None  # It is deleted when the measurer is closed.
    seconds: float = 0.0  # How long measuring took.

    def as_cell(self, earlier_samples: Sequence[float] = ()) -> Cell:
        """Return it as asv stores it: the median, its statistics, and the samples."""
        if self.failure or not self.samples:
            return {"result": None if self.failure else math.nan}
        if self.calls_per_sample is None:
            return {"result": self.samples[0]}
        samples = [*earlier_samples, *self.samples]
        median, statistics = compute_stats(samples, self.calls_per_sample)
        columns = {f"stats_{name}": rounded(value) for name, value in statistics.items()}
        return {"result": median, **columns, "samples": samples}


def rounded(value: float) -> float:
    """Keep five digits of a statistic, as asv does, so that the files stay small."""
    return float(f"{value:.5g}") if isinstance(value, float) else value


def joined_profile(values: Sequence[PlainValue]) -> bytes:
    """Return the profiles of these values as one, in the format of cProfile. Empty without any."""
    paths = [str(value.profile) for value in values if value.profile]
    return marshal.dumps(vars(pstats.Stats(*paths))["stats"]) if paths else b""


class PlainMeasurer:
    """Takes the plain values of one revision, with as few processes as will do.

    One process gives several metrics. And what `runner` has measured of the revision for a
    comparison is not measured again. Creating it raises BrokenRevision.
    """

    def __init__(
        self, builds: Builds, revision: Revision, suite: Suite, sampling: Sampling
    ) -> None:
        self.runner = Runner(builds, on_measured=self._keep)
        self.build = self.runner.install(revision)
        self._suite, self._sampling = suite, sampling
        parts = (part for workload in suite.batches() for part in workload.by_task())
        self._parts = {series.name: part for part in parts for series in part.series}
        # Both by a workload's name and a task.
        self._answers: dict[tuple[str, Task], list[Outcome]] = defaultdict(list)
        self._refusals: dict[tuple[str, Task], Outcome] = {}  # A failure or a skip.
        self._cache_folders: dict[str, str] = {}  # By the `setup_cache` that has filled each.
        self._to_close = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._to_close.enter_context(self.runner)
        return self

    def __exit__(self, *_: object) -> None:
        self._to_close.close()

    def measure(self, series: Series) -> PlainValue:
        """Measure one of the suite's series. A failure of the benchmark is part of the value."""
        began, options = time.monotonic(), self._sampling
        is_timed = self._suite.benchmarks[series.benchmark]["type"] == "time"
        needs_asv = (
            series.task is Task.ASV
            or options.is_profiled
            or "cpu_affinity" in options.attributes
            or (is_timed and options.attributes.keys() - {"timeout"})
        )
        found = self._by_asvs_script(series) if needs_asv else self._by_probe(series)
        return replace(found, seconds=time.monotonic() - began)

    def libraries_of(self, series: Series) -> Mapping[str, str]:
        """Return the version of each library that was installed for it."""
        found = environment_for(self.runner.builds, self.build, self._parts[series.name])
        return found.build.libraries if isinstance(found, Environment) else {}

    def _keep(self, workload: Workload, build: Build, outcome: Outcome) -> None:
        # A comparison may have moved the revision to its partner's Python.
        if build == self.build and outcome.ran:
            for task in {workload.task, *(series.task for series in workload.series)}:
                self._answers[workload.name, task].append(outcome)

    def _by_probe(self, series: Series) -> PlainValue:
        part, benchmark = self._parts[series.name], self._suite.benchmarks[series.benchmark]
        count = 1 if self._sampling.is_quick else benchmark.get("samples", WARM_SAMPLES)
        key = part.name, part.task
        while len(self._answers[key]) < count and key not in self._refusals:
            (outcome,) = self.runner.measure(part, self.build)
            if not outcome.ran:
                self._refusals[key] = outcome
        refusal = self._refusals.get(key)
        # A process that failed at a later stage may still have given this metric.
        found = [each.get(series.key) for each in ([refusal] if refusal else self._answers[key])]
        samples = [value for value in found[:count] if value is not None]
        if refusal and refusal.failure and not samples:
            return _failed(refusal)
        return PlainValue(samples, calls_per_sample=1 if len(samples) > 1 else None)

    def _by_asvs_script(self, series: Series) -> PlainValue:
        """Run the benchmark's own method, in one process for each of its rounds."""
        benchmark = self._suite.benchmarks[series.benchmark]
        attributes = {**self._sampling.attributes, **(_ONE_CALL if self._sampling.is_quick else {})}
        samples: list[float] = []
        output = ""
        try:
            folder = Path(self._working_folder(series, attributes))
            profile = folder / f"{runner_id(series)}.prof"
            for _ in range(attributes.get("rounds") or benchmark.get("rounds") or 1):
                files = [str(profile if self._sampling.is_profiled else None), "value.json"]
                output += self._run(series, "run", attributes, str(folder), *files)
                answer = json.loads((folder / "value.json").read_bytes())
                if not (isinstance(answer, dict) and {"samples", "number"} <= answer.keys()):
                    samples, attributes["number"] = [answer], None
                    break
                samples, attributes["number"] = samples + answer["samples"], answer["number"]
        except ProbeFailure as failure:
            require_no_trouble_of_ours(self.runner.builds, self.build, self._parts[series.name])
            return _failed(failure.outcome)
        if odd := [sample for sample in samples if not isinstance(sample, int | float)]:
            return PlainValue(failure=f"it returned {odd[0]!r}, which is not a number")
        numbers = [+sample for sample in samples]  # A file with `true` would count as damaged.
        kept = profile if profile.exists() else None
        return PlainValue(numbers, attributes.get("number"), output=output, profile=kept)

    def _working_folder(self, series: Series, attributes: Mapping[str, Any]) -> str:
        """Return a new folder, or the one that the benchmark's `setup_cache` has filled."""
        key = self._suite.benchmarks[series.benchmark].get("setup_cache_key")
        if key in self._cache_folders:
            return self._cache_folders[key]
        folder = self._to_close.enter_context(tempfile.TemporaryDirectory())
        if key:
            self._run(
                series, "setup_cache", {"cpu_affinity": attributes.get("cpu_affinity")}, folder
            )
            self._cache_folders[key] = folder
        return folder

    def _run(
        self, series: Series, command: str, attributes: Mapping[str, Any], folder: str, *files: str
    ) -> str:
        """Run one command of asv's script, and return what it printed. Raises ProbeFailure."""
        part, benchmark = self._parts[series.name], self._suite.benchmarks[series.benchmark]
        environment = environment_for(self.runner.builds, self.build, part)
        if isinstance(environment, Outcome):
            raise ProbeFailure("error", environment.reason)
        timeout = benchmark.get(f"{command}_timeout") or part.timeout
        words = [command, str(self._suite.folder), runner_id(series), json.dumps(attributes)]
        done = run_script(environment.interpreter, [*words, *files], timeout, folder)
        output = done.stdout + done.stderr
        if done.returncode:
            last_words = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else ""
            ending = f"the process {describe_exit(done.returncode)}"
            raise ProbeFailure("error", last_words or ending, output)
        return output


def _failed(outcome: Outcome) -> PlainValue:
    last_line = outcome.reason_with_advice().strip().rpartition("\n")[2]
    return PlainValue(failure=last_line or str(outcome.failure), output=outcome.details)
