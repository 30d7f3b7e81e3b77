"""A folder of asv benchmarks: its series, a selection of them, and their workloads."""

import ast
import contextlib
import itertools
import json
import logging
import math
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from packaging.requirements import Requirement

from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.libraries.folders import digest_of_code
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.metrics import metric_named
from jaxwatch.model import Series, Workload, library_in
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.subjects import AsvBenchmark, Subject, in_suite
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads.asv_script import run_script
from jaxwatch.workloads.case_files import requirements_in
from jaxwatch.workloads.fingerprint import script_trees
from jaxwatch.workloads.members import Members, MemberSeries
from jaxwatch.workloads.versions import Definition, Versions

log = logging.getLogger(__name__)

Patterns = str | Sequence[str] | None
# Each adds to the default, and the full one has all.
PROGRAMS_TIER, FOUND_TIER, FULL_TIER = "programs", "found", "full"
_METRIC_BY_TYPE = {"time": "run_time", "peakmemory": "peak_rss_bytes"}


@dataclass(frozen=True)
class Setting:
    """What a project adds to its benchmarks."""

    home: Path  # Of the suite on disk, from which a case finds a library's folder.
    default_timeout: float
    library: str | None = None  # Where the project is a library's own.
    pins: Mapping[str, str | None] = field(default_factory=dict)  # They are part of each version.

    def requirements_of(self, benchmark: Definition) -> tuple[str, ...]:
        path = self.home / benchmark.get("case_file", "module.py")
        found = requirements.located(benchmark["requirements"], path.resolve().parent)
        return tuple(text for text in found if library_in(text) != self.library)


@dataclass(frozen=True)
class Suite:
    """Every benchmark of a folder, and the series among them that are selected."""

    folder: Path
    benchmarks: Mapping[str, Definition]  # All, because `publish` freezes what is not listed.
    series: Sequence[Series]
    setting: Setting
    sources: Mapping[str, Mapping[str, str]]  # By benchmark: digests of what made its version.
    collections: Mapping[str, Members] = field(default_factory=dict)  # A library's own tests.

    def with_collection(
        self, collection: Members, found: Iterable[Definition], stored: Mapping[str, Definition]
    ) -> Self:
        """Add a library's tests, as these benchmarks. Of two that select one, the first counts."""
        added = {each["name"]: each for each in found if each["name"] not in self.benchmarks}
        sources = {name: {"its file": each["version"][:8]} for name, each in added.items()}
        _settle_versions(added, sources, self.setting, stored)
        return replace(
            self,
            benchmarks={**self.benchmarks, **added},
            series=[*self.series, *(s for name in sorted(added) for s in series_of(added[name]))],
            sources={**self.sources, **sources},
            collections={**self.collections, collection.name: collection},
        )

    def select(self, patterns: Patterns = None, tier: str | None = None) -> Self:
        """The series that `-b` and JAXWATCH_TIER ask for."""
        tier = tier or os.environ.get("JAXWATCH_TIER") or "default"
        tiers = {name.strip() for name in tier.split(",")}
        if not tiers <= {"default", PROGRAMS_TIER, FOUND_TIER, FULL_TIER}:
            raise JaxwatchError(
                f"JAXWATCH_TIER={tier} is unknown. Use 'default', 'programs', 'found' or 'full', "
                "or several with commas between them."
            )
        try:
            texts = [patterns] if isinstance(patterns, str) else patterns or [""]
            wanted = [re.compile(text) for text in texts]
        except re.error as error:
            raise JaxwatchError(
                f"'{error.pattern!s}' is not a regular expression ({error.msg}). "
                "Put a backslash before a bracket that is part of the name."
            ) from None
        matching = [s for s in self.series if any(pattern.search(s.name) for pattern in wanted)]
        in_tier = [s for s in matching if FULL_TIER in tiers or tags_of(s) <= tiers]
        if matching and not in_tier:
            other = min(tier for series in matching for tier in tags_of(series))
            raise JaxwatchError(
                f"Only benchmarks of the {other} tier match. Set JAXWATCH_TIER={other}."
            )
        return replace(self, series=in_tier)

    def only(self, names: Collection[str]) -> Self:
        return replace(self, series=[series for series in self.series if series.name in names])

    def workloads(self) -> list[Workload]:
        """One for each class and combination of parameters, or for each ordinary benchmark."""
        grouped: dict[str, list[Series]] = {}
        for series in self.series:
            key = series.name if series.task is Task.ASV else series.workload
            grouped.setdefault(key, []).append(series)
        return [self._workload(series) for series in grouped.values()]

    def batches(self) -> list[Workload]:
        """The workloads, with all the members of one collection in one, which share processes."""
        shared: dict[str, list[Series]] = {}
        for series in self.series:
            name = self.benchmarks[series.benchmark].get("collection", "")
            shared.setdefault(name, []).append(series)
        alone = replace(self, series=shared.pop("", [])).workloads()
        return [*alone, *(self.collections[name].only(own) for name, own in shared.items())]

    def begin_run(self) -> None:
        """Says which selected series start anew and why, and notes their versions for next time."""
        restarted: dict[str, list[str]] = {}
        for name in dict.fromkeys(series.benchmark for series in self.series):
            benchmark, new = self.benchmarks[name], self.sources[name]
            if (last := benchmark["last_run"]) and last["version"] != benchmark["version"]:
                old = last["sources"] or new
                edited = sorted(part for part in {*old, *new} if old.get(part) != new.get(part))
                restarted.setdefault(", ".join(edited) or "its code", []).append(name)
            benchmark["last_run"] = {"version": benchmark["version"], "sources": new}
        for reason, (first, *others) in restarted.items():
            log.warning(
                "A new series starts for %s, because of a change in %s. Earlier values stay, as a "
                "frozen series.",
                *(first + (f" and {len(others)} more" if others else ""), reason),
            )

    def _workload(self, series: list[Series]) -> Workload:
        first, benchmark = series[0], self.benchmarks[series[0].benchmark]
        if isinstance(first, MemberSeries):
            member = self.collections[benchmark["collection"]].member(first.member)
            return replace(member, name=first.workload).only(series)
        if first.task is Task.ASV:
            name, is_cached = first.name, bool(benchmark.get("setup_cache_key"))
            case: Subject = AsvBenchmark(str(self.folder), runner_id(first), is_cached)
            series = [replace(first, workload=name)]
        else:
            name, params = first.workload, [ast.literal_eval(value) for value in first.params]
            owner, case_file = first.benchmark.rpartition(".")[0], benchmark.get("case_file", "")
            case = in_suite(self.folder, owner, params, case_file)
        timeouts = [self.benchmarks[each.benchmark].get("timeout") for each in series]
        timeout = max(seconds or self.setting.default_timeout for seconds in timeouts)
        needs = self.setting.requirements_of(benchmark)
        if needs and (script := _file_of(benchmark, self.folder)):
            others = [*script_trees(script), *self.folder.parent.glob("cases/[!.]*.py")]
            needs = requirements.with_declarers(needs, script, others)
        return Workload(name, case, (), timeout, needs, tags_of(first)).only(series)


def series_of(benchmark: Definition) -> list[Series]:
    """One for each combination of a benchmark's parameters."""
    name, unit, version = (benchmark[key] for key in ("name", "unit", "version"))
    by_type = _METRIC_BY_TYPE.get(benchmark["type"], "value")
    metric = metric_named(benchmark.get("metric") or by_type)
    task = Task.named(benchmark["task"]) if benchmark.get("task") else Task.ASV
    found: list[Series] = []
    for index, params in enumerate(itertools.product(*benchmark["params"])):
        call = f"({', '.join(params)})" if params else ""
        workload = name.rpartition(".")[0] + call
        fields = (name + call, workload, metric, unit, task, version, name, params, index)
        if members := benchmark.get("members"):
            is_benchmark = not metric.is_exact
            found.append(MemberSeries(*fields, member=members[index], is_benchmark=is_benchmark))
        else:
            found.append(Series(*fields))
    return found


def tags_of(series: Series) -> frozenset[str]:
    owner = series.benchmark.rpartition(".")[0]
    if owner.startswith("real_programs."):
        return frozenset([PROGRAMS_TIER])
    if series.is_found:
        return frozenset([FOUND_TIER])
    is_full = owner.endswith("Full") and not owner.startswith("cases.")  # That is a file's name.
    return frozenset([FULL_TIER] if is_full else [])


def runner_id(series: Series) -> str:
    """What asv's script calls it."""
    return series.benchmark + (f"-{series.index}" if series.params else "")


def discover(folder: Path, code: Path, setting: Setting, stored: Mapping[str, Definition]) -> Suite:
    """Reads a suite. `code` holds its library, and `stored` is what the last run listed."""
    log.info("Discovering benchmarks")
    benchmarks, sources = read_benchmarks(folder, code)
    _settle_versions(benchmarks, sources, setting, stored)
    series = [series for name in sorted(benchmarks) for series in series_of(benchmarks[name])]
    return Suite(folder, benchmarks, series, setting, sources)


def _settle_versions(
    benchmarks: Mapping[str, Definition],
    sources: dict[str, dict[str, str]],
    setting: Setting,
    stored: Mapping[str, Definition],
) -> None:
    """Add the project's pins and the libraries to each version, and note what was last run."""
    for name, benchmark in benchmarks.items():
        old, needs = stored.get(name, {}), benchmark["requirements"]
        if moving := _moving_parts(setting, benchmark):
            sources[name] |= {part: short_digest(value)[:8] for part, value in moving.items()}
            benchmark["version"] = short_digest(benchmark["version"], moving)
        named = (text for text in needs if not requirements.is_folder(text))
        if pins := [text for text in named if Requirement(text).specifier]:
            sources[name]["the pinned libraries"] = short_digest(pins)[:8]
            # Format 1 left pins out of a version. Such a series lasts until they change.
            if (
                old.get("version") != benchmark["version"]
                or old.get("requirements", needs) != needs
            ):
                benchmark["version"] = short_digest(benchmark["version"], pins)
        # Nor did it note what it ran, so all that it listed counts.
        listed = {"version": old["version"], "sources": {}} if "version" in old else None
        last = old.get("last_run", listed)
        if last and last["version"] == benchmark["version"]:
            last = {**last, "sources": sources[name]}
        benchmark["last_run"] = last


def _moving_parts(setting: Setting, benchmark: Definition) -> dict[str, str | None]:
    """What would else pass for a change of the revision: a project's pins, and local libraries."""
    parts = dict(setting.pins)
    if any(map(requirements.is_folder, benchmark["requirements"])):
        with contextlib.suppress(JaxwatchError):  # It is reported when the case is selected.
            folders = filter(None, map(requirements.folder_in, setting.requirements_of(benchmark)))
            parts |= {folder.name: digest_of_code(folder) for folder in folders}
    return parts


def read_benchmarks(
    folder: Path, code: Path
) -> tuple[dict[str, Definition], dict[str, dict[str, str]]]:
    """Each benchmark with its libraries and the version of its code, and what made that version."""
    with tempfile.TemporaryDirectory() as scratch:
        ask_asv(
            folder, code, "discover", listing := f"{scratch}/benchmarks.json", answers_in=scratch
        )
        benchmarks = {each["name"]: each for each in json.loads(Path(listing).read_bytes())}
    versions, requirements_of = Versions(folder, code), requirements_in(folder.parent / "cases")
    for benchmark in benchmarks.values():
        script = _file_of(benchmark, folder)
        benchmark["requirements"] = list(requirements_of(script)) if script else []
    return benchmarks, {name: versions.assign(each) for name, each in benchmarks.items()}


def ask_asv(folder: Path, code: Path, command: str, *arguments: str, answers_in: str = "") -> str:
    """Has asv's script import a suite, with this Python, so that no build need be installed."""
    if not (folder / "__init__.py").is_file():
        raise JaxwatchError(
            f"No __init__.py file in '{folder}'. Add one, or correct benchmark_dir."
        )
    interpreter = Interpreter(sys.executable, (str(code),))
    with tempfile.TemporaryDirectory() as scratch:
        done = run_script(
            interpreter, [command, str(folder), *arguments], math.inf, scratch, answers_in
        )
    output = (done.stdout + done.stderr).strip()
    if done.returncode:
        raise JaxwatchError(f"The benchmarks in {folder} are faulty:\n{output[-2000:]}")
    return output


def _file_of(benchmark: Definition, folder: Path) -> Path | None:
    if case_file := benchmark.get("case_file"):
        return (folder / case_file).resolve()
    *path, _ = benchmark["name"].split(".")
    modules = [folder.joinpath(*parts).with_suffix(".py") for parts in (path, path[:-1]) if parts]
    return next((module for module in modules if module.is_file()), None)
