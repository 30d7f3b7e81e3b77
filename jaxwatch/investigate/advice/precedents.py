"""Finds a regression like a user's own in the record."""

import re
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.investigate.advice.profiles import BY_LLVM
from jaxwatch.model import Comparison, Explanation, Line, Regression
from jaxwatch.project import Project
from jaxwatch.store.explanations import key_of
from jaxwatch.store.timelines import timelines

_IN_EVERY_PROGRAM = {"fusion", "call", "add", "multiply", "copy", "<lambda>"}


def with_precedents(project: Project, changes: Sequence[Comparison]) -> list[Comparison]:
    """Add a hint where the record has one with the same operation, metric, range and layer."""
    store = project.store
    if not (
        any(_operations(c.explanation) for c in changes) and (results := list(store.results()))
    ):
        return list(changes)
    found = timelines(store, project.history, results, store.benchmarks(), project.is_steady)
    known = [
        (case, _operations(kept))
        for timeline in found
        if timeline.line is Line.RELEASES and timeline.backend == project.conditions.backend
        for group in timeline.regressions()
        for case in group.cases
        if (kept := timeline.explained.get(key_of(case.start)))
    ]
    return [
        _with_hint(
            change,
            [
                case
                for case, operations in known
                if _is_like(case, change) and operations & _operations(change.explanation)
            ],
        )
        for change in changes
    ]


def _operations(told: Explanation) -> set[str]:
    """What the largest cost of a profile is spent on: XLA's kernels, or one Python function."""
    if not told.costs or told.costs[0].name == BY_LLVM:  # That one is a stage of every program.
        return set()
    names = re.split(r" (?:in|from) ", told.costs[0].name)[0].split(", ")
    return set(names) - _IN_EVERY_PROGRAM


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
    rise = f"{float(f'{start.ratio:.3g}'):,g} times" if start.before else "a rise from 0"
    hint = (
        f"The record has one in the same operation: {start.series.name}, "
        f"{rise} at {start.head.label}, {end}."
    )
    return replace(
        change, explanation=replace(change.explanation, hints=(*change.explanation.hints, hint))
    )
