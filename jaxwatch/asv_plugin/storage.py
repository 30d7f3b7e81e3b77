"""asv's result files: written whole, and with what asv itself does not keep.

A file gains the packages that it ran on in "requirements", which is not part of a series'
identity, and a "jaxwatch" key that asv ignores. docs/history.md gives the format.
"""

import json
import logging
import math
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from asv import results, util
from packaging.version import Version

from jaxwatch.analysis.steps import Record
from jaxwatch.asv_plugin import archive
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.result_files import DriftReading
from jaxwatch.builds.revisions import Line, Revision
from jaxwatch.files import cache_dir, scratch_folder, write_whole

log = logging.getLogger(__name__)

FORMAT = 1
# What the site needs to know of a benchmark once benchmarks.json has forgotten it.
DESCRIBING = ("type", "metric", "unit", "param_names", "pretty_name")
_load_as_asv_does = results.Results.load.__func__


class NotedResults(results.Results):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.install_failure: str | None = None
        self.failures: dict[str, str] = {}  # Reasons, by benchmark.
        # Parameter combinations that `-b` left out. asv stores them like skips.
        self.unmeasured: dict[str, list[int]] = {}
        self.descriptions: dict[str, dict[str, Any]] = {}
        self.frozen: list[dict[str, Any]] = []  # The entries that a new version has replaced.
        self.drift: list[DriftReading] = []

    @property
    def packages(self) -> dict[str, str]:
        return dict(self._requirements)

    def entries(self) -> list[dict[str, Any]]:
        """Each stored version of each benchmark, in the order measured."""
        return [*self.frozen, *map(self._entry, self.get_all_result_keys())]

    def _entry(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "version": self._benchmark_version[name],
            "params": self._benchmark_params[name] or [],
            "result": self._results[name],
            "unmeasured": self.unmeasured.get(name, []),
            "started_at": self._started_at.get(name),
            "description": self.descriptions.get(name, {}),
        }

    @classmethod
    def load(cls, path: str, machine_name: str | None = None) -> "NotedResults":
        try:
            loaded: NotedResults = _load_as_asv_does(cls, path, machine_name)
            notes = json.loads(Path(path).read_bytes()).get("jaxwatch", {})
        except (ValueError, TypeError, AttributeError) as error:
            raise util.UserError(f"Error loading results file '{path}': {error}") from None
        loaded.install_failure = notes.get("install_failure")
        loaded.failures = notes.get("failures", {})
        loaded.unmeasured = notes.get("unmeasured", {})
        loaded.descriptions = notes.get("descriptions", {})
        loaded.frozen = notes.get("frozen", [])
        loaded.drift = notes.get("drift", [])
        return loaded

    def load_data(self, result_dir: str) -> None:
        self._path = Path(result_dir, self._filename)
        if not self._path.exists():
            return
        try:
            stored = self.load(str(self._path))
        except util.UserError as error:
            self._set_aside(f"it cannot be read ({error})")
            return
        super().load_data(result_dir)
        self._requirements = stored.packages
        self.failures, self.unmeasured = stored.failures, stored.unmeasured
        self.descriptions, self.frozen = stored.descriptions, stored.frozen
        self.drift = stored.drift

    def ran_on(self, packages: dict[str, str]) -> None:
        if self._requirements and self._requirements != packages:
            self._set_aside(f"it was measured on other packages ({self._requirements})")
            for name in list(self.get_all_result_keys()):
                self.remove_result(name)
            self.failures, self.unmeasured, self.descriptions, self.frozen = {}, {}, {}, []
            self.drift = []
        self._requirements = packages

    def add_result(
        self, benchmark: Any, result: Any, selected_idx: Any = None, **options: Any
    ) -> None:
        name = benchmark["name"]
        left_out = (
            set() if selected_idx is None else set(range(len(result.result))) - set(selected_idx)
        )
        if self._benchmark_version.get(name) == benchmark["version"]:
            left_out &= self.unmeasured_among(benchmark)
        elif self._results.get(name):  # asv would overwrite the earlier version's values.
            self.frozen.append(self._entry(name))
        self.descriptions[name] = {key: benchmark[key] for key in DESCRIBING if key in benchmark}
        super().add_result(benchmark, result, selected_idx=selected_idx, **options)
        self.unmeasured[name] = sorted(left_out)
        if result.errcode and result.stderr:
            self.failures[name] = without_local_paths(result.stderr.strip().rpartition("\n")[2])
        elif None not in self.get_result_value(name, benchmark["params"]):
            self.failures.pop(name, None)

    def unmeasured_among(self, benchmark: Any) -> set[int]:
        """By position in the benchmark's current parameters, which may have grown since."""
        name = benchmark["name"]
        stored = self.get_result_params(name)
        marks = [i not in self.unmeasured.get(name, ()) for i in range(math.prod(map(len, stored)))]
        measured = results._compatible_results(marks, stored, benchmark["params"])
        return {index for index, is_measured in enumerate(measured) if not is_measured}

    def save(self, result_dir: str) -> None:
        path = Path(result_dir, self._filename)
        with scratch_folder(history().store / "result") as scratch:
            super().save(str(scratch))
            content = json.loads((scratch / self._filename).read_bytes())
        content["jaxwatch"] = {
            "format": FORMAT,
            "install_failure": self.install_failure,
            "failures": self.failures,
            "unmeasured": {name: left for name, left in self.unmeasured.items() if left},
            "descriptions": self.descriptions,
            "frozen": self.frozen,
            "drift": self.drift,
        }
        write_whole(path, json.dumps(content))

    def _set_aside(self, reason: str) -> None:
        kept = history().store / "set-aside" / f"{int(time.time())}-{self._path.name}"
        write_whole(kept, self._path.read_bytes())
        log.warning("%s will be replaced, because %s. A copy is in %s.", self._path, reason, kept)


def write_json(path: str, data: Any, api_version: int | None = None, compact: bool = False) -> None:
    """asv's own truncates the file first, so a failed write destroys it."""
    if api_version is not None:
        data = {**data, "version": api_version}
    text = json.dumps(data) if compact else json.dumps(data, indent=4, sort_keys=True)
    write_whole(Path(path).resolve(), text)


def without_local_paths(text: str) -> str:
    """Results get published, and need not tell where their author keeps things."""
    for folder, mark in ((cache_dir(), "<cache>"), (history().root, "."), (Path.home(), "~")):
        text = text.replace(f"{folder}/", f"{mark}/")
    return text[:500]


def stored_lines(conf: Any, machine: str, benchmarks: Any) -> Iterator[list[Record]]:
    """One machine's results of these benchmarks' versions, for each environment on each line."""
    files = archive.read(conf.results_dir, machine)
    keys = archive.keys_of(benchmarks)
    for environment in sorted({file.environment for file in files}):
        if not environment.startswith("jaxwatch"):  # -E existing cannot be measured again.
            continue
        stored = {file.commit: file for file in files if file.environment == environment}
        for line in Line:
            if revisions := in_order(line, stored):
                yield [stored[revision.commit].record(revision, keys) for revision in revisions]


def in_order(line: Line, commits: Collection[str]) -> list[Revision]:
    """Those of the commits that are on the line, oldest or lowest version first."""
    revisions = [r for r in reversed(history().line_revisions(line)) if r.commit in commits]
    if line is Line.RELEASES:
        revisions.sort(key=lambda revision: Version(revision.label))
    return revisions
