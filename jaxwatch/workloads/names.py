"""A suite benchmark's name in place of a case file."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Workload
from jaxwatch.probe.subjects import CaseFile, SuiteCase
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads.suite import FULL_TIER, Suite

Ladder = dict[int, Workload]  # One case, by size.

_SIZE_STEP = 1.9  # Closer sizes add time, and nothing to the fit.


def workloads_named(suite: Suite, name: str) -> list[Workload]:
    """Those that match by whole parts of a name, and failing that as `-b` would."""
    workloads = [each for each in suite.workloads() if each.task is not Task.ASV]
    stem, bracket, params = _unquoted(name).partition("(")
    rest = re.escape(params.removesuffix(")")) + r"[,)]" if bracket else ""
    by_parts = rf"(^|\.){re.escape(stem)}" + (rf"(\.\w+)?\({rest}" if bracket else r"($|[.(])")
    for pattern, spelling in ((by_parts, _unquoted), (name, str)):
        try:
            matches = re.compile(pattern).search
        except re.error:
            continue
        narrowed = [w.only(s for s in w.series if matches(spelling(s.name))) for w in workloads]
        if found := sorted((each for each in narrowed if each.series), key=lambda w: w.name):
            return [each for each in found if FULL_TIER not in each.tags] or found
    nearest = difflib.get_close_matches(stem, {_class_of(each) for each in workloads})
    advice = f"Nearest: {', '.join(nearest)}." if nearest else "A case file's name ends in .py."
    raise JaxwatchError(f"'{name}' is neither a file nor a benchmark of the suite. {advice}")


def ladders_of(suite: Suite, workloads: Sequence[Workload], sizes: list[int]) -> dict[str, Ladder]:
    """The workloads with their last parameter varied: over `sizes`, or else both tiers' values."""
    ladders: dict[str, Ladder] = {}
    for workload in workloads:
        subject = workload.subject
        *others, last = _params_of(workload) or [None]
        if not (isinstance(last, int) and isinstance(subject, SuiteCase | CaseFile)):
            raise JaxwatchError(f"{workload.name} has no size. Name a benchmark that has one.")
        name = f"{_class_of(workload)}({', '.join([*map(repr, others), 'size'])})"
        rungs = {
            size: replace(workload, name=name, subject=replace(subject, params=(*others, size)))
            for size in sizes or _grid(suite, _class_of(workload))
        }
        ladders.setdefault(name, rungs)
    return ladders


def _grid(suite: Suite, class_name: str) -> list[int]:
    family = [w for w in suite.workloads() if _class_of(w) in (class_name, f"{class_name}Full")]
    kept: list[int] = []
    for size in sorted({params[-1] for params in map(_params_of, family) if params}):
        if not kept or size >= _SIZE_STEP * kept[-1]:
            kept.append(size)
    return kept


def _params_of(workload: Workload) -> tuple[Any, ...]:
    return workload.subject.params if isinstance(workload.subject, SuiteCase | CaseFile) else ()


def _unquoted(name: str) -> str:
    return re.sub(r"""[\s'"]""", "", name)


def _class_of(workload: Workload) -> str:
    return workload.name.partition("(")[0].rpartition(".")[2]
