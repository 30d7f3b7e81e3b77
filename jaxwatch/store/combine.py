"""Combines two results of one commit, machine and environment into one."""

import math
from collections.abc import Mapping
from typing import Any

from jaxwatch.metrics import Metric, metric_named
from jaxwatch.store.formats import Content
from jaxwatch.store.results import Entry, Result


def combine(ours: Result, theirs: Result, suite: Mapping[str, Content]) -> tuple[Result, list[str]]:
    """Return both results as one, and their conflicts in words.

    Their values only fill in what we lack, or what failed here.
    """
    packages = ours.packages or theirs.packages
    if theirs.ran_on_others_than(packages):
        return ours, [f"it ran on {theirs.packages}, and the stored one on {packages}"]
    if ours.packages and not theirs.packages:
        return ours, []

    header = {**ours.header, "requirements": packages}
    both = Result(header, dict(ours.entries), list(ours.frozen), _united(ours.notes, theirs.notes))
    if packages and not ours.packages:
        both.notes["install_failure"] = None
    for entry in theirs.frozen:
        both.freeze(entry)
    conflicts: list[str] = []
    for name, entry in theirs.entries.items():
        own, current = both.entries.get(name), suite.get(name, {})
        if own and own.version == entry.version:
            metric = metric_named(current.get("metric", ""))
            both.entries[name] = _filled_in(own, entry, metric, conflicts)
        elif own and entry.version != current.get("version"):
            both.freeze(entry)
        else:
            if own:
                both.freeze(own)
            both.entries[name] = entry
    return both, conflicts


def _filled_in(own: Entry, other: Entry, metric: Metric, conflicts: list[str]) -> Entry:
    if own.libraries and other.libraries and own.libraries != other.libraries:
        conflicts.append(f"{own.name} ran on {other.libraries} there, and {own.libraries} here")
        return own
    if (axes := own.axes_with(other)) is None:
        conflicts.append(f"{own.name} has other parameters there")
        return own
    cells = own.cells()
    for params, cell in other.cells().items():
        old, new = cells.get(params, {}).get("result"), cell["result"]
        if old is None:
            cells[params] = cell
        elif new is not None and _disagree(metric, old, new):
            label = f"{own.name}({', '.join(params)})" if params else own.name
            conflicts.append(f"{label} is {new} there, and {old} here")
    merged = own.holding(cells, axes)
    merged.description = own.description or other.description
    merged.libraries = own.libraries or other.libraries
    if None in merged.values:
        failed = own if own.failure else other
        merged.failure, merged.failure_digest = failed.failure, failed.failure_digest
    return merged


def _disagree(metric: Metric, old: float, new: float) -> bool:
    """Return whether two values conflict. Two timings always differ, and so never do."""
    if not metric.is_exact or (math.isnan(old) and math.isnan(new)):
        return False
    return not math.isclose(old, new, rel_tol=metric.repeats_within)


def _united(ours: Any, theirs: Any) -> Any:
    """Join notes of any kind, so that keys which this jaxwatch does not use come along too."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        united = {key: _united(value, theirs.get(key, value)) for key, value in ours.items()}
        return united | {key: _united(v, v) for key, v in theirs.items() if key not in ours}
    if isinstance(ours, list) and isinstance(theirs, list):
        known = set(map(repr, ours))  # Unlike NaN, its text equals itself.
        return ours + [entry for entry in theirs if repr(entry) not in known]
    return ours
