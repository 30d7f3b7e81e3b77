"""Gives a script or an eager case a series for each program that it compiles on both builds."""

from dataclasses import replace

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.script_plan import planned
from jaxwatch.investigate.survey import Survey
from jaxwatch.metrics import CALLS, RUN_TIME, Metric
from jaxwatch.model import Build, Series, Workload
from jaxwatch.probe.tasks import Task

MOST_PROGRAMS = 20
COSTLY = "costly"  # The tag of a script or an eager case, for which a pair takes a whole run.


def with_programs(
    runner: Runner, workload: Workload, base: Build, head: Build
) -> tuple[Workload, list[NotCompared]]:
    """Add its programs' series to a workload that runs on both builds, and say what is left out."""
    is_eager = workload.program_metrics and runner.measure_once(workload, head)[0].get("is_eager")
    if not (workload.subject.runs_whole or is_eager):
        return workload, []
    survey = Survey.of(runner, workload, base, head)
    large = [each for each in survey.shared() if not survey.is_small(each)]
    own = [series for series in workload.series if not series.program]
    own += [
        replace(
            series_of_program(workload, metric, name),
            calls=survey.either(name, "calls"),
            place=survey.programs[1][name].get("place", ""),
        )
        for name in large[:MOST_PROGRAMS]
        for metric in workload.program_metrics
        if workload.subject.runs_whole or metric is not CALLS
    ]
    if RUN_TIME in workload.program_metrics:
        loops = [
            name for name in survey.old.get("loops", ()) if name in survey.new.get("loops", ())
        ]
        own += [replace(series_of_program(workload, RUN_TIME, n), is_loop=True) for n in loops]
    left_out = _left_out(workload, survey, len(large), f"{base.label} and {head.label}")
    workload = replace(workload, series=tuple(own), tags=workload.tags | {COSTLY})
    if not workload.subject.runs_whole:
        return workload, left_out
    workload, gaps = planned(runner, workload, survey, base, head)
    return workload, [*gaps, *left_out]


def series_of_program(workload: Workload, metric: Metric, program: str) -> Series:
    task = workload.task_of_series(Task.PROGRAMS if metric.is_exact else Task.PROGRAM_TIMINGS)
    name = f"{workload.name} {metric.name} of {program}"
    return Series(name, workload.name, metric, metric.unit, task, program=program)


def _left_out(workload: Workload, survey: Survey, large: int, sides: str) -> list[NotCompared]:
    if not ("programs" in survey.old and "programs" in survey.new):
        return [NotCompared(f"the programs of {workload.name}", "one side hides them", False)]
    found = []
    if large > MOST_PROGRAMS:
        what = f"{large - MOST_PROGRAMS} of the programs of {workload.name}"
        found.append(NotCompared(what, f"only the {MOST_PROGRAMS} costliest have series", False))
    if unmatched := survey.unmatched():
        why = f"{sides} compile other programs, which count only in the whole"
        listed = ", ".join(unmatched[:MOST_PROGRAMS])
        found.append(NotCompared(f"{listed} of {workload.name}", why, False))
    return found if workload.program_metrics else []
