"""Finds the benchmarks, applies the tier, and turns a selection into subjects for the probe."""

import ast
import copy
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.asv_plugin import project
from jaxwatch.asv_plugin.environment import DiscoveryEnvironment
from jaxwatch.asv_plugin.plain import PlainBenchmark
from jaxwatch.asv_plugin.versions import set_versions
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.subjects import Metric, Subject
from jaxwatch.probe.reference import CaseRef

Patterns = str | Sequence[str] | None


def discover(
    conf: Any, patterns: Patterns = None, check: bool = False, tier: str | None = None
) -> Benchmarks:
    """Every benchmark is listed, so that `publish` keeps its results. The tier only selects."""
    tier = tier or os.environ.get("JAXWATCH_TIER") or "default"
    if tier not in ("default", "full"):
        raise JaxwatchError(f"JAXWATCH_TIER={tier} is unknown. Use 'default' or 'full'.")
    without_branches = copy.copy(conf)
    without_branches.branches = []  # asv would fetch each, to have a commit to fall back on.
    found = Benchmarks._disc_benchmarks(
        without_branches, None, [DiscoveryEnvironment(conf)], [None], check
    )
    set_versions(found, Path(conf.benchmark_dir).resolve(), project.environments(conf).working_code)
    try:
        matching = Benchmarks(conf, found, regex=patterns)
    except re.error as error:
        raise JaxwatchError(
            f"'{error.pattern!s}' is not a regular expression ({error.msg}). "
            "Put a backslash before a bracket that is part of the name."
        ) from None
    full_tier = {name for name in matching if name.rpartition(".")[0].endswith("Full")}
    if tier == "full":
        return matching
    if full_tier and len(full_tier) == len(matching):
        raise JaxwatchError("Only benchmarks of the full tier match. Set JAXWATCH_TIER=full.")
    return matching.filter_out(full_tier)


@dataclass(frozen=True)
class Series:
    """One parameter combination of one benchmark."""

    benchmark: dict[str, Any]
    index: int
    params: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.with_params(self.benchmark["name"])

    @property
    def runner_id(self) -> str:
        return self.benchmark["name"] + (f"-{self.index}" if self.params else "")

    @property
    def metric(self) -> str:
        by_type = {"time": "run_time", "peakmemory": "peak_rss_bytes"}
        return str(self.benchmark.get("metric") or by_type.get(self.benchmark["type"], "value"))

    def with_params(self, name: str) -> str:
        return f"{name}({', '.join(self.params)})" if self.params else name


def series_of(benchmark: dict[str, Any]) -> list[Series]:
    combinations = itertools.product(*benchmark["params"])
    return [Series(benchmark, index, params) for index, params in enumerate(combinations)]


def selected_series(benchmarks: Benchmarks) -> Iterator[Series]:
    for name, benchmark in sorted(benchmarks.items()):
        selection = benchmarks.benchmark_selection.get(name)
        yield from (s for s in series_of(benchmark) if selection is None or s.index in selection)


def subjects_of(benchmarks: Benchmarks) -> list[Subject]:
    folder = Path(benchmarks.benchmark_dir).resolve()
    subjects: list[Subject] = []
    shared: dict[tuple[str, str], dict[str, Metric]] = {}
    for series in selected_series(benchmarks):
        benchmark = series.benchmark
        metrics = {series.metric: Metric(series.name, benchmark["unit"])}
        timeout = benchmark.get("timeout") or benchmarks._conf.default_benchmark_timeout
        if "task" not in benchmark:
            case = CaseRef(str(folder), series.runner_id)
            task = "asv-cached" if benchmark.get("setup_cache_key") else "asv"
            subjects.append(PlainBenchmark(series.name, case, task, metrics, timeout))
            continue
        owner = benchmark["name"].rpartition(".")[0]
        key = (series.with_params(owner), benchmark["task"])
        if key not in shared:
            params = [ast.literal_eval(value) for value in series.params]
            case = CaseRef.in_suite(folder, owner, params, benchmark.get("case_file", ""))
            subjects.append(Subject(key[0], case, key[1], shared.setdefault(key, {}), timeout))
        shared[key].update(metrics)
    return subjects
