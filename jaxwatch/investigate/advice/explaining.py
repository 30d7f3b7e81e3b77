"""`jaxwatch explain`: where the cost of each regression went, and what undoes the worst."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxwatch.analysis import shares
from jaxwatch.analysis.conclusion import ranked
from jaxwatch.investigate.advice.profiles import Profiler
from jaxwatch.investigate.advice.workarounds import Search
from jaxwatch.investigate.programs import with_programs
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Comparison, Explanation, Workload
from jaxwatch.probe.tasks import Task

_MOST_PROFILED = 8


def worst_of(changes: Sequence[Comparison]) -> Comparison | None:
    return next((finding.lead for finding in ranked(changes) if finding.is_worse), None)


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
    # An ordinary asv benchmark is not the probe's to profile.
    names = {each.name for each in workloads if each.task is not Task.ASV}
    risen = [c for c in changes if c.verdict == "regression" and c.workload in names]
    findings = ranked(risen, len(workloads) > 1)
    steps = [each for finding in findings for each in (finding.lead, *finding.alike)]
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
    """Search for a setting that undoes the worst change, be it a cost, a failure or a result."""
    if not (seconds and (worst := worst_of(changes))):
        return list(changes)
    workload = workload_of(worst, workloads)
    if worst.is_step:
        workload = with_programs(runner, workload, worst.base, worst.head)[0]
    steps = [change for change in changes if change.verdict == "regression"]
    search = Search(runner, workload, worst, [c for c in steps if c.workload == worst.workload])
    search.run(seconds)

    def told(change: Comparison) -> Explanation:
        found = sorted(search.found.get(change.series.name, ()), key=lambda each: -each.recovered)
        explanation = replace(change.explanation, workarounds=tuple(found))
        if change is not worst:
            return explanation
        return replace(explanation, tried=search.tried, hints=tuple(search.hints))

    return [replace(change, explanation=told(change)) for change in changes]


def lowered_text(runner: Runner, workload: Workload, change: Comparison) -> str | None:
    """The StableHLO of the program behind a change, on the bad side if it gets that far."""
    series = change.series
    part = workload.doing(Task.PROGRAM_TEXT, [str(series.program)] * series.of_one_program)
    for build in (change.head, change.base):
        if text := runner.measure(part, build)[0].get("text"):
            return str(text)
    return None


def _main_part(whole: Comparison, others: Sequence[Comparison]) -> Comparison | None:
    parts = shares.parts_of(whole, others)
    return max(parts, key=lambda part: part.rise, default=None)
