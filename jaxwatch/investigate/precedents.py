"""Finds a regression like a user's own in the record."""

from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.model import Comparison, Line, Regression
from jaxwatch.probe.process import backend
from jaxwatch.project import Project
from jaxwatch.store.timelines import timelines


def with_precedents(project: Project, changes: Sequence[Comparison]) -> list[Comparison]:
    """A hint for each regression that the record has too, in the same metric, range and layer."""
    store = project.store
    if not (any(c.verdict == "regression" for c in changes) and (results := list(store.results()))):
        return list(changes)
    found = timelines(store, project.history, results, store.benchmarks(), project.is_steady)
    known = [
        case
        for timeline in found
        if timeline.line is Line.RELEASES and timeline.backend == backend()
        for group in timeline.regressions()
        for case in group.cases
    ]
    return [
        _with_hint(change, [each for each in known if _is_like(each, change)]) for change in changes
    ]


def _is_like(known: Regression, change: Comparison) -> bool:
    low, high = change.base.revision.release, change.head.revision.release
    start, end = known.start.head.revision.release, known.until.revision.release
    if not (low and high and start and end and change.verdict == "regression"):
        return False
    layers = {known.start.cause.layer, change.cause.layer}
    is_there = low < start <= high and (known.status == "open" or end > high)
    return is_there and known.start.metric is change.metric and len(layers - {"unknown"}) < 2


def _with_hint(change: Comparison, alike: Sequence[Regression]) -> Comparison:
    if not alike:
        return change
    nearest = min(alike, key=lambda each: abs(each.start.size - change.size))
    start = nearest.start
    end = "still open" if nearest.status == "open" else f"fixed in {nearest.until.label}"
    hint = (
        f"The record has one like it, which need not have the same reason: {start.series.name}, "
        f"{float(f'{start.ratio:.3g}'):,g} times at {start.head.label}, {end}."
    )
    return replace(
        change, explanation=replace(change.explanation, hints=(*change.explanation.hints, hint))
    )
