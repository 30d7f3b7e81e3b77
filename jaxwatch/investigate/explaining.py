"""`jaxwatch explain`: where the cost of each regression went, and what undoes the worst."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxwatch.investigate import shares
from jaxwatch.investigate.culprit import priority
from jaxwatch.investigate.profiles import Profiler
from jaxwatch.investigate.programs import with_programs
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.investigate.workarounds import Search
from jaxwatch.model import WORSE, Comparison, Explanation, Workload

_MOST_PROFILED = 8


def worst_of(changes: Sequence[Comparison]) -> Comparison | None:
    """A part says more than the whole that it makes up."""
    worse = [change for change in changes if change.verdict in WORSE]
    return max((c for c in worse if not _main_part(c, worse)), key=priority, default=None)


def workload_of(change: Comparison, workloads: Sequence[Workload]) -> Workload:
    return next(each for each in workloads if each.name == change.workload)


def with_costs(
    runner: Runner,
    workloads: Sequence[Workload],
    changes: Sequence[Comparison],
    folder: Path | None = None,
    most: int = _MOST_PROFILED,
) -> list[Comparison]:
    """Profiles the worst regressions. A whole gets the list of its largest part."""
    steps = sorted((c for c in changes if c.verdict == "regression"), key=priority, reverse=True)
    found: dict[str, Explanation] = {}
    for change in [each for each in steps if not _main_part(each, steps)][:most]:
        profiler = Profiler(runner, workload_of(change, workloads), folder)
        found[change.series.name] = profiler.explain(change)
    for change in steps:
        if (part := _main_part(change, steps)) and (told := found.get(part.series.name)):
            ending = ", whose list this is." if told.costs else f". {told.caveat}"
            caveat = f"Most of it is {part.series.key}{ending}"
            found[change.series.name] = Explanation(told.costs, caveat=caveat)
    return [replace(c, explanation=found.get(c.series.name, c.explanation)) for c in changes]


def with_workarounds(
    runner: Runner, workloads: Sequence[Workload], changes: Sequence[Comparison], seconds: float
) -> list[Comparison]:
    steps = [change for change in changes if change.verdict == "regression"]
    if not (seconds and (worst := worst_of(steps))):
        return list(changes)
    workload = with_programs(runner, workload_of(worst, workloads), worst.base, worst.head, [])
    search = Search(runner, workload, worst, [c for c in steps if c.workload == worst.workload])
    search.run(seconds)

    def told(change: Comparison) -> Explanation:
        found = sorted(search.found.get(change.series.name, ()), key=lambda each: each.ratio)
        explanation = replace(change.explanation, workarounds=tuple(found))
        if change is not worst:
            return explanation
        return replace(explanation, tried=search.tried, hints=tuple(search.hints))

    return [replace(change, explanation=told(change)) for change in changes]


def lowered_text(runner: Runner, workload: Workload, change: Comparison) -> str | None:
    """The StableHLO of the program behind a change, on the bad side if it gets that far."""
    series = change.series
    programs = [series.program] if series.program and not series.is_loop else []
    part = replace(workload, task="program_text", case=replace(workload.case, programs=programs))
    for build in (change.head, change.base):
        if text := value_in(runner.measure(part, build)[0], "text"):
            return str(text)
    return None


def _main_part(whole: Comparison, others: Sequence[Comparison]) -> Comparison | None:
    parts = shares.parts_of(whole, others)
    return max(parts, key=lambda part: part.values[1] - part.values[0], default=None)
