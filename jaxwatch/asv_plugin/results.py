"""The store's results in asv's form, and asv's in the store's."""

import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asv import results, util

from jaxwatch.files import cache_dir, require_room
from jaxwatch.project import Project
from jaxwatch.store.formats import COLUMNS, DamagedFile
from jaxwatch.store.results import DESCRIBING, Entry, Result

log = logging.getLogger(__name__)

_STATISTICS = {column: column.removeprefix("stats_") for column in COLUMNS if "stats_" in column}


class ResultView:
    """A stored result, for asv's code that only reads."""

    def __init__(self, result: Result) -> None:
        self._entries = result.entries
        self.commit_hash, self.env_name = result.commit, result.environment
        self.date, self.env_vars = result.header["date"], result.header.get("env_vars", {})
        # asv tells graphs apart by these alone, and would average a CPU with a GPU.
        self.params = {**result.header["params"], "environment": result.environment}

    def get_result_keys(self, benchmarks: Any) -> set[str]:
        """Those in today's version."""
        return {
            name
            for name, entry in self._entries.items()
            if name in benchmarks and entry.version in (None, benchmarks[name]["version"])
        }

    def get_result_value(self, name: str, params: Any) -> Any:
        entry = self._entries[name]
        return results._compatible_results(entry.values, entry.params, params)

    def get_result_stats(self, name: str, params: Any) -> Any:
        """None for each, because they only weight asv's detection of steps."""
        return results._compatible_results(None, None, params)


class DoneView(ResultView):
    """Only what need not be measured again: no parameter lacks, and no failure may be over."""

    def __init__(self, result: Result, project: Project) -> None:
        super().__init__(result)
        self._project = project

    def get_result_keys(self, benchmarks: Any) -> set[str]:
        return {
            name
            for name in super().get_result_keys(benchmarks)
            if _selected(benchmarks, name) <= (entry := self._entries[name]).measured().keys()
            if not entry.is_worth_retrying(self._project.circumstances_of(benchmarks[name]))
        }


class RecordedResults(results.Results):
    """What asv's runner fills in. It is saved after each benchmark, and not only each commit."""

    def __init__(
        self, project: Project, places: Mapping[str, int], params: Any, *rest: Any
    ) -> None:
        super().__init__(params, *rest)
        self.project, self._is_kept = project, False
        self.libraries: dict[str, Mapping[str, str]] = {}  # By benchmark.
        header = {"commit_hash": self.commit_hash, "env_name": self.env_name, "date": self.date}
        header |= {"params": params, "python": self._python, "requirements": {}}
        self.stored = Result(header | {"env_vars": self.env_vars, "durations": {}, "version": 2})
        self._place = {"place": places[self.commit_hash]} if self.commit_hash in places else {}

    def load_data(self, _: str = "") -> None:
        """asv calls this only in a run that stores its results."""
        self._is_kept = True
        old = self.project.store.stored_version_of(self.stored)
        if isinstance(old, DamagedFile):
            self._set_aside(f"it cannot be read ({old})")
        elif old:
            self.stored.header["requirements"] = old.packages
            self.stored.header["durations"] = dict(old.header.get("durations", {}))
            self.stored.notes["drift"] = list(old.notes.get("drift", ()))
            self._place = {
                key: old.notes[key] for key in old.notes.keys() & {"place"}
            } | self._place
            self.stored.frozen, self.stored.entries = list(old.frozen), dict(old.entries)
            for entry in old.entries.values():
                self._take_in(entry)

    def ran_on(self, packages: Mapping[str, str]) -> None:
        if self.stored.packages not in ({}, packages):
            self._set_aside(f"it was measured on other packages ({self.stored.packages})")
            for name in self.stored.entries:
                self.remove_result(name)
            self.stored = Result(self.stored.header)
        self.stored.header["requirements"] = dict(packages)

    def add_result(
        self, benchmark: Any, result: Any, selected_idx: Any = None, **options: Any
    ) -> None:
        name, result = benchmark["name"], _only_numbers(result)
        if result.errcode:
            require_room()
        super().add_result(benchmark, result, selected_idx=selected_idx, **options)
        reason = (result.stderr or "").strip().rpartition("\n")[2] if result.errcode else ""
        entry = Entry.of_row(
            name,
            self._row(name),
            description={key: benchmark[key] for key in DESCRIBING if key in benchmark},
            libraries=dict(self.libraries.get(name, {})),
            failure=self.without_local_paths(reason),
        )
        # What could not be installed is always tried again, since an index can change.
        if reason and (entry.libraries or not benchmark["requirements"]):
            entry.circumstances = self.project.circumstances_of(benchmark)
        if selected_idx is not None:
            entry.unmeasured = [i for i in range(len(entry.values)) if i not in selected_idx]
        self.stored.add(entry)
        # A revision that cannot run fails everything at once, and is saved once.
        if self._is_kept and not self.stored.notes["install_failure"]:
            self.save()

    def remove_samples(self, name: str, selected_idx: Any = None) -> None:
        super().remove_samples(name, selected_idx)
        self.stored.entries[name].details = Entry.of_row(name, self._row(name)).details

    def save(self, _: str = "") -> None:
        self.stored.header["durations"] |= {k: v for k, v in self.duration.items() if k[0] == "<"}
        self.stored.notes |= self._place
        self.project.store.save(self.stored)

    def without_local_paths(self, text: str) -> str:
        """Results get published, and need not tell where their author keeps things."""
        for folder, mark in (
            (cache_dir(), "<cache>"),
            (self.project.root, "."),
            (Path.home(), "~"),
        ):
            text = text.replace(f"{folder}/", f"{mark}/")
        return text[:500]

    def _take_in(self, entry: Entry) -> None:
        name, row = entry.name, entry.row()
        for attribute, column in _COLUMN_OF.items():
            getattr(self, attribute)[name] = row.get(column)
        known = [column for column in _STATISTICS if row.get(column)]
        self._stats[name] = [
            {_STATISTICS[column]: row[column][i] for column in known if row[column][i] is not None}
            for i in range(len(entry.values))
        ]

    def _row(self, name: str) -> dict[str, Any]:
        row = {column: getattr(self, field).get(name) for field, column in _COLUMN_OF.items()}
        row["duration"] = util.truncate_float_list(row["duration"])
        for column, key in _STATISTICS.items():
            cells = [stats.get(key) if stats else None for stats in self._stats[name] or ()]
            row[column] = util.truncate_float_list(cells) if set(cells) - {None} else None
        return row

    def _set_aside(self, reason: str) -> None:
        kept = self.project.store.set_aside(self.stored)
        log.warning("This result will be replaced, because %s. A copy is in %s.", reason, kept)


_COLUMN_OF = {
    "_results": "result",
    "_benchmark_params": "params",
    "_benchmark_version": "version",
    "_started_at": "started_at",
    "_duration": "duration",
    "_samples": "samples",
    "_profiles": "profile",
}


def _selected(benchmarks: Any, name: str) -> set[tuple[str, ...]]:
    combinations = list(itertools.product(*benchmarks[name]["params"]))
    return {combinations[index] for index in benchmarks.benchmark_selection[name] or ()}


def _only_numbers(result: Any) -> Any:
    """asv stores whatever a benchmark returns, and its whole file would then count as damaged."""
    odd = [value for value in result.result if not isinstance(value, int | float | None)]
    values = [+value if isinstance(value, int | float) else None for value in result.result]
    if odd:
        reason = f"{result.stderr}\nit returned {odd[0]!r}, which is not a number"
        return result._replace(result=values, errcode=1, stderr=reason)
    return result._replace(result=values)  # With True as 1.
