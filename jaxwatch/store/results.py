"""One result file: asv's values for one commit, and under "jaxwatch" what asv does not keep."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from jaxwatch.model import Build, Reading
from jaxwatch.store import formats
from jaxwatch.store.formats import COLUMNS, FORMAT, VALUE_COLUMNS, Content, DamagedFile, Row

# What the site needs to know of a benchmark once benchmarks.json has forgotten it.
DESCRIBING = ("type", "metric", "unit", "param_names", "pretty_name")
MACHINE_FIELDS = ("machine", "os", "arch", "cpu", "num_cpu", "ram")
# The notes that go by benchmark, and the field of an entry that holds each.
_NOTES = {
    "failures": "failure",
    "unmeasured": "unmeasured",
    "descriptions": "description",
    "libraries": "libraries",
    "circumstances": "failure_digest",
}

Params = tuple[str, ...]  # One combination of a benchmark's parameters, each as its repr.
Cell = dict[str, Any]  # What is stored of one combination: its "result", statistics and samples.


@dataclass(slots=True)
class Entry:
    """One version of one benchmark, with a value for each combination of its parameters."""

    name: str
    version: str | None
    params: list[list[str]]
    values: list[float | None]  # None for a failure, and NaN for a skip.
    started_at: int | None = None
    # asv's other columns, such as its statistics. As JSON, which takes a sixth of the memory.
    details: str | None = None
    unmeasured: list[int] | None = None  # What `-b` left out. asv stores those like skips.
    description: dict[str, Any] | None = None
    libraries: dict[str, str] | None = None
    failure: str | None = None
    # Of the limits, code and libraries under which it failed. With others it is tried again.
    failure_digest: str | None = None

    @classmethod
    def of_row(cls, name: str, row: Row, **notes: Any) -> Self:
        rest = {key: value for key, value in row.items() if value is not None and key in COLUMNS}
        params = rest.pop("params")
        values = list(rest.pop("result", None) or [None] * math.prod(map(len, params)))
        version, started_at = rest.pop("version", None), rest.pop("started_at", None)
        details = json.dumps(rest, separators=(",", ":")) if rest else None
        return cls(name, version, params, values, started_at, details, **notes)

    def row(self) -> Row:
        result = self.values if any(value is not None for value in self.values) else None
        own = {"version": self.version, "params": self.params, "started_at": self.started_at}
        return {**json.loads(self.details or "{}"), **own, "result": result}

    def measured(self) -> dict[Params, int]:
        """Return the position of each combination that was measured, or tried."""
        left_out = set(self.unmeasured or ())
        combinations = enumerate(itertools.product(*self.params))
        return {params: index for index, params in combinations if index not in left_out}

    def cells(self) -> dict[Params, Cell]:
        """Return what is stored of each combination that was measured, or tried."""
        row = self.row()
        return {
            params: {key: row[key][index] if row.get(key) else None for key in VALUE_COLUMNS}
            for params, index in self.measured().items()
        }

    def holding(self, cells: Mapping[Params, Cell], axes: list[list[str]], **columns: Any) -> Self:
        """Return a copy with these values and parameters. Other combinations are unmeasured.

        `columns` are further ones of asv's that go by benchmark, such as its "duration".
        """
        combinations, row = (
            list(itertools.product(*axes)),
            {**columns, **self.row(), "params": axes},
        )
        for key in VALUE_COLUMNS:
            column = [cells.get(params, {"result": math.nan}).get(key) for params in combinations]
            row[key] = column if any(each is not None for each in column) else None
        notes = {attribute: getattr(self, attribute) for attribute in _NOTES.values()}
        notes["unmeasured"] = [i for i, params in enumerate(combinations) if params not in cells]
        return self.of_row(self.name, row, **notes)

    def axes_with(self, other: "Entry") -> list[list[str]] | None:
        """Return the values of each parameter in either entry, or None if no one table has both."""
        if len(self.params) != len(other.params):
            return None
        both = zip(self.params, other.params, strict=True)
        axes = [list(dict.fromkeys(own + others)) for own, others in both]
        return axes if math.prod(map(len, axes)) <= formats.MAX_VALUES else None

    def readings(self, build: Build) -> Iterator[tuple[Params, Reading]]:
        build = replace(build, libraries=self.libraries) if self.libraries else build
        for params, index in self.measured().items():
            if (value := self.values[index]) is None:
                yield params, Reading(build, None, "error", self.failure or "")
            else:
                yield params, Reading(build, None if math.isnan(value) else value)


@dataclass
class Result:
    """What one machine measured of one commit, in one environment."""

    header: Content  # asv's keys, but for the values.
    entries: dict[str, Entry] = field(default_factory=dict)
    frozen: list[Entry] = field(default_factory=list)  # Those that a new version has replaced.
    notes: Content = field(default_factory=lambda: {"install_failure": None})

    @classmethod
    def empty(
        cls, commit: str, machine: Mapping[str, str], environment: str, python: str, backend: str
    ) -> Self:
        """Return a result without values, date or packages."""
        variables = backend_variables(backend)
        header = {
            "commit_hash": commit,
            "env_name": "-".join([environment, *map("".join, variables.items())]),  # As in asv.
            "date": 0,
            "params": {**machine, "python": python},
            "python": python,
            "requirements": {},
            "env_vars": variables,
            "durations": {},
            "version": formats.RESULT_VERSION,
        }
        return cls(header)

    @classmethod
    def parse(cls, text: bytes, source: Path | str) -> Self:
        content = formats.parse_result(text, source)
        rows, notes = formats.rows_of(content), content.pop("jaxwatch", {})
        by_name = {attribute: notes.pop(key, {}) for key, attribute in _NOTES.items()}
        entries = {
            name: Entry.of_row(name, row, **{key: each.get(name) for key, each in by_name.items()})
            for name, row in rows.items()
        }
        frozen = [
            Entry.of_row(row["name"], row, **{key: row.get(key) for key in by_name})
            for row in notes.pop("frozen", ())
        ]
        del content["results"], content["result_columns"]
        return cls(content, entries, frozen, notes)

    @classmethod
    def read(cls, path: Path) -> Self:
        result = cls.parse(formats.read_bytes(path), path)
        if not result.commit.startswith(path.name.partition("-")[0]):
            raise DamagedFile(path, f"it holds another commit, {result.commit[:12]}")
        return result

    def content(self) -> Content:
        """Return the result as its file holds it."""
        notes: Content = {"format": FORMAT, **self.notes}
        for key, attribute in _NOTES.items():
            found = ((name, getattr(entry, attribute)) for name, entry in self.entries.items())
            notes[key] = {name: note for name, note in found if note}
        notes["frozen"] = [
            {"name": entry.name, **entry.row(), "unmeasured": entry.unmeasured or []}
            | {"description": entry.description or {}}
            | ({"libraries": entry.libraries} if entry.libraries else {})
            for entry in self.frozen
        ]
        rows = {name: _as_list(entry.row()) for name, entry in self.entries.items()}
        return {**self.header, "result_columns": COLUMNS, "results": rows, "jaxwatch": notes}

    @property
    def commit(self) -> str:
        return str(self.header["commit_hash"])

    @property
    def machine(self) -> str:
        return str(self.header["params"].get("machine"))

    @property
    def environment(self) -> str:
        return str(self.header["env_name"])

    @property
    def backend(self) -> str:
        return str(self.header.get("env_vars", {}).get("JAXWATCH_BACKEND", "cpu"))

    @property
    def packages(self) -> dict[str, str]:
        """The versions that were imported. There are none after a failed install."""
        return dict(self.header["requirements"])

    @property
    def can_be_repeated(self) -> bool:
        """Whether jaxwatch installed its build, which it did not for `-E existing`."""
        return self.environment.startswith("jaxwatch")

    @property
    def architecture(self) -> str:
        return str(self.header["params"].get("arch"))

    def ran_on_others_than(self, packages: Mapping[str, str]) -> bool:
        """Return whether any package has another version. Older files list fewer of them."""
        return any(packages.get(name, own) != own for name, own in self.packages.items())

    def machine_description(self) -> Content:
        """Return the content of the machine.json that goes with it."""
        return {k: v for k, v in self.header["params"].items() if k in MACHINE_FIELDS}

    def add(self, new: Entry) -> None:
        """Take a benchmark's new values, and keep every stored one that they do not replace.

        That includes the sizes which the benchmark no longer lists, and a value whose new
        measurement failed. The values of another version are frozen.
        """
        old = self.entries.get(new.name)
        axes = new.axes_with(old) if old and old.version == new.version else None
        if old is None or axes is None:
            if old:
                self.freeze(old)
            self.entries[new.name] = new
            return
        cells, measured = old.cells(), new.cells()
        for params, cell in measured.items():
            if cell["result"] is not None or params not in cells:
                cells[params] = cell
        both = new.holding(cells, axes, profile=old.row().get("profile"))
        if not new.failure and None in both.values:
            both.failure, both.failure_digest = old.failure, old.failure_digest
        if all(cell["result"] is None for cell in measured.values()):
            both.libraries = old.libraries or new.libraries
        self.entries[new.name] = both

    def freeze(self, entry: Entry) -> None:
        """Keep the values of a version that is no longer the benchmark's."""
        bare = replace(
            entry,
            details=None,
            failure=None,
            failure_digest=None,
            unmeasured=entry.unmeasured or [],
        )
        # By its text, because NaN does not equal itself.
        is_new = repr(bare.row()) not in (repr(e.row()) for e in self.frozen if e.name == bare.name)
        if is_new and bare.row()["result"]:
            self.frozen.append(bare)


def backend_variables(backend: str) -> dict[str, str]:
    """Return what asv adds to an environment's name, so that each back end has its own series."""
    return {} if backend == "cpu" else {"JAXWATCH_BACKEND": backend}


def _as_list(row: Row) -> list[Any]:
    cells = [row.get(key) for key in COLUMNS]
    while cells[-1] is None:  # As asv does.
        cells.pop()
    return cells
