"""Two result files of one commit, machine and environment, as one."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.analysis.thresholds import is_exact
from jaxwatch.asv_plugin import suite
from jaxwatch.asv_plugin.result_files import (
    COLUMNS,
    MAX_VALUES,
    VALUE_COLUMNS,
    Content,
    Row,
    measured_cells,
    rows_of,
)

# The count of Python calls repeats only this closely. Other exact metrics repeat to the digit.
PYTHON_CALLS_TOLERANCE = 0.001

_Cell = dict[str, Any]  # One combination's entry in each of the value columns.


@dataclass
class Combined:
    content: Content
    conflicts: list[str] = field(default_factory=list)


def combine(ours: Content, theirs: Content, benchmarks: Benchmarks) -> Combined:
    """A value of ours is never changed. Theirs fill in what we lack, or what failed here."""
    packages = ours["requirements"] or theirs["requirements"]  # None after a failed install.
    if theirs["requirements"] not in ({}, packages):
        conflict = f"it ran on {theirs['requirements']}, and the stored one on {packages}"
        return Combined(ours, [conflict])
    if ours["requirements"] and not theirs["requirements"]:
        return Combined(ours)

    notes = _united(ours.get("jaxwatch", {}), theirs.get("jaxwatch", {}))
    notes["unmeasured"] = dict(ours.get("jaxwatch", {}).get("unmeasured", {}))
    rows, conflicts = rows_of(ours), []
    for name, row in rows_of(theirs).items():
        own = rows.get(name)
        if own and own.get("version") == row.get("version"):
            series = suite.series_of(benchmarks[name]) if name in benchmarks else []
            cells = _cells(ours, name, own)
            for params, cell in _cells(theirs, name, row).items():
                old, new = cells.get(params, {}).get("result"), cell["result"]
                if old is None:
                    cells[params] = cell
                elif series and new is not None and _disagree(series[0].metric, old, new):
                    label = suite.Series(benchmarks[name], 0, params).name
                    conflicts.append(f"{label} is {new} there, and {old} here")
            axes = _all_params(own, row)
            if axes is None:
                conflicts.append(f"{name} has other parameters there")
            else:
                rows[name], notes["unmeasured"][name] = _row(own, axes, cells)
            continue
        current = benchmarks[name]["version"] if name in benchmarks else None
        is_taken = not own or row.get("version") == current
        if own:
            _freeze(notes, name, *((ours, own) if is_taken else (theirs, row)))
        if is_taken:
            rows[name] = row
            for key in ("unmeasured", "failures", "descriptions"):
                notes.get(key, {}).pop(name, None)
                if name in (their_notes := theirs.get("jaxwatch", {}).get(key, {})):
                    notes[key][name] = their_notes[name]

    notes["unmeasured"] = {name: left for name, left in notes["unmeasured"].items() if left}
    failed = {name for name, row in rows.items() if None in (row.get("result") or [None])}
    notes["failures"] = {n: why for n, why in notes.get("failures", {}).items() if n in failed}
    if packages and not ours["requirements"]:
        notes["install_failure"] = None
    content = {**ours, "requirements": packages, "result_columns": COLUMNS, "jaxwatch": notes}
    content["results"] = {name: _as_list(row) for name, row in rows.items()}
    return Combined(content, conflicts)


def _disagree(metric: str, old: float, new: float) -> bool:
    """Two timings always differ, and that is no conflict."""
    if not is_exact(metric) or (math.isnan(old) and math.isnan(new)):
        return False
    tolerance = PYTHON_CALLS_TOLERANCE if metric == "python_calls" else 0
    return not math.isclose(old, new, rel_tol=tolerance)


def _cells(content: Content, name: str, row: Row) -> dict[tuple[str, ...], _Cell]:
    return {
        params: {key: row[key][index] if row.get(key) else None for key in VALUE_COLUMNS}
        for index, params in measured_cells(content, name, row)
    }


def _all_params(one: Row, other: Row) -> list[list[str]] | None:
    if len(one["params"]) != len(other["params"]):
        return None
    axes = [list(dict.fromkeys(a + b)) for a, b in zip(one["params"], other["params"], strict=True)]
    return axes if math.prod(map(len, axes)) <= MAX_VALUES else None


def _row(own: Row, axes: list[list[str]], cells: dict[Any, _Cell]) -> tuple[Row, list[int]]:
    """The row, and the positions in it that nobody measured."""
    combinations = list(itertools.product(*axes))
    row = {**own, "params": axes}
    for key in VALUE_COLUMNS:
        column = [cells.get(params, {"result": math.nan}).get(key) for params in combinations]
        row[key] = column if any(entry is not None for entry in column) else None
    return row, [index for index, params in enumerate(combinations) if params not in cells]


def _as_list(row: Row) -> list[Any]:
    entries = [row.get(key) for key in COLUMNS]
    while entries[-1] is None:
        entries.pop()
    return entries


def _freeze(notes: dict[str, Any], name: str, content: Content, row: Row) -> None:
    """Keep the values of a benchmark's other version, as measuring a new one does."""
    source = content.get("jaxwatch", {})
    entry = {
        "name": name,
        **{key: row.get(key) for key in ("version", "params", "result")},
        "unmeasured": source.get("unmeasured", {}).get(name, []),
        "started_at": row.get("started_at"),
        "description": source.get("descriptions", {}).get(name, {}),
    }
    if entry["result"]:
        notes["frozen"] = _united(notes.get("frozen", []), [entry])


def _united(ours: Any, theirs: Any) -> Any:
    """For notes of any kind, so that those of a later jaxwatch come along too."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        united = {key: _united(value, theirs.get(key, value)) for key, value in ours.items()}
        return united | {key: _united(v, v) for key, v in theirs.items() if key not in ours}
    if isinstance(ours, list) and isinstance(theirs, list):
        known = set(map(repr, ours))  # Unlike NaN, its text equals itself.
        return ours + [entry for entry in theirs if repr(entry) not in known]
    return ours
