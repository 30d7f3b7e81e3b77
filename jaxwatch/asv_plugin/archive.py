"""The values of every version of every benchmark in the result files, held compactly."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from asv import results

from jaxwatch.analysis.steps import Record
from jaxwatch.asv_plugin.result_files import DriftReading
from jaxwatch.asv_plugin.suite import series_of
from jaxwatch.builds.revisions import Revision

Definition = dict[str, Any]  # A benchmark, as in benchmarks.json.
Key = tuple[str, str]  # A benchmark's or a series' name, and the benchmark's version.


@dataclass(frozen=True, kw_only=True)
class StoredRecord(Record):
    environment: str


@dataclass(frozen=True)
class StoredFile:
    machine: str
    environment: str
    backend: str
    commit: str
    hardware: dict[str, str]
    packages: dict[str, str]
    install_failure: str | None
    failures: dict[Key, str]  # By benchmark.
    values: dict[Key, float | None]  # By series. What was not measured is absent.
    drift: list[DriftReading]

    def record(self, revision: Revision, keys: list[Key]) -> StoredRecord:
        values = {key[0]: self.values[key] for key in keys if key in self.values}
        jaxlib, is_release = self.packages.get("jaxlib"), bool(revision.release)
        fields = (self.commit, revision.label, is_release, jaxlib, values, self.backend)
        return StoredRecord(*fields, environment=self.environment)


@dataclass
class Archive:
    files: list[StoredFile] = field(default_factory=list)
    # What the files say of each version, with all parameters that any of them has.
    definitions: dict[Key, Definition] = field(default_factory=dict)

    def add(self, result: Any) -> None:
        values: dict[Key, float | None] = {}
        for entry in result.entries():
            keys = _keys(entry["name"], entry["version"], tuple(map(tuple, entry["params"])))
            stored = zip(keys, entry["result"] or itertools.repeat(None), strict=False)
            values.update(item for i, item in enumerate(stored) if i not in entry["unmeasured"])
            self._define(entry)
        versions = result.benchmark_version
        hardware = {name: str(value) for name, value in result.params.items()}
        self.files.append(
            StoredFile(
                hardware.pop("machine"),
                result.env_name,
                result.env_vars.get("JAXWATCH_BACKEND", "cpu"),
                result.commit_hash,
                hardware,
                result.packages,
                result.install_failure,
                {(name, versions.get(name)): why for name, why in result.failures.items()},
                values,
                result.drift,
            )
        )

    def _define(self, entry: dict[str, Any]) -> None:
        known = self.definitions.setdefault(
            (entry["name"], entry["version"]),
            {"name": entry["name"], "version": entry["version"], "params": entry["params"]},
        )
        known.update(entry["description"])
        known["started_at"] = max(known.get("started_at", 0), entry["started_at"] or 0)
        if known["params"] != entry["params"]:
            axes = zip(known["params"], entry["params"], strict=False)
            known["params"] = [list(dict.fromkeys(old + new)) for old, new in axes]


_held: list[Archive] = []


def read(results_dir: str, machine: str) -> list[StoredFile]:
    archive = _held[-1] if _held else _load(results.iter_results_for_machine(results_dir, machine))
    return [file for file in archive.files if file.machine == machine]


@contextlib.contextmanager
def read_once(results_dir: str) -> Iterator[Archive]:
    """Inside, `read` answers from memory. The site asks once for each version of the suite."""
    _held.append(_load(results.iter_results(results_dir)))
    try:
        yield _held[-1]
    finally:
        _held.pop()


def keys_of(benchmarks: Mapping[str, Definition]) -> list[Key]:
    return [(s.name, each["version"]) for each in benchmarks.values() for s in series_of(each)]


def _load(stored: Iterator[Any]) -> Archive:
    archive = Archive()
    for result in stored:
        archive.add(result)
    return archive


@functools.cache  # So that a thousand files share one copy of each name.
def _keys(name: str, version: str, params: tuple[tuple[str, ...], ...]) -> list[Key]:
    return keys_of({name: {"name": name, "version": version, "params": params}})
