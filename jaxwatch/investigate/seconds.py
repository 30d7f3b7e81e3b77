"""Puts together the seconds of a workload from what its comparison has measured."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.analysis import shares
from jaxwatch.analysis.seconds import Run, Seconds, undisturbed
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.survey import Survey
from jaxwatch.metrics import CALLS, FIRST_CALL, RUN_TIME, WALL_TIME
from jaxwatch.model import Comparison, Workload
from jaxwatch.probe.outcome import Outcome

_PHASES = ("import_time", "trace_time", "lower_time", "compile_time")


def seconds_of(runner: Runner, workload: Workload, found: Sequence[Comparison]) -> Seconds | None:
    """What is paid once and for each step, where `found` holds the timings that this needs."""
    timed = {each.series.key: each for each in found if each.ratio is not None}
    if not workload.subject.runs_whole:
        first, warm = timed.get(FIRST_CALL.name), timed.get(RUN_TIME.name)
        return _of_a_case(workload, first, warm) if first and warm else None
    if not (whole := timed.get(WALL_TIME.name)):
        return None
    pairs = runner.timed_runs(workload, whole.base, whole.head)
    if not (pairs := [pair for pair in pairs if all(each.get("wall_time") for each in pair)]):
        return None
    programs = [c for c in timed.values() if c.metric is RUN_TIME and c.series.of_one_program]

    def running(program: Comparison, side: int) -> float:
        return _calls(pairs[0][side], program) * program.values[side]

    again = [each for each in programs if _calls(pairs[0][0], each) > 1]
    survey = Survey.of(runner, workload, whole.base, whole.head)
    main = max(again, key=lambda each: running(each, 0) + running(each, 1), default=None)
    loops = [each for each in programs if survey.either(str(each.series.program), "has_loop")]
    longest = max(loops, key=lambda each: running(each, 0) + running(each, 1), default=None)
    if longest and not (main and running(main, 0) > running(longest, 0) / 4):
        main = longest  # One call of a loop that JAX runs by itself.

    # One reading for each side is too rough to tell them apart by.
    exiting = min(side.get("exit_seconds", 0.0) for side in (survey.old, survey.new))

    def run(outcome: Outcome, side: int) -> Run:
        # The last calls may still have been running when the script made its last one.
        steps = max(outcome.get("step_seconds") or 0, sum(running(each, side) for each in again))
        once = max(outcome.get("wall_time") - steps, _phases(outcome))
        repeated = max(outcome.get("wall_time") - once, 0.0)
        once = outcome.get("wall_time") - repeated + exiting
        return Run(once, repeated, _calls(outcome, main))

    timed_runs = [(run(old, 0), run(new, 1)) for old, new in pairs]
    # A confirmed change may spare some runs, and those must not stand for all.
    seconds = Seconds(workload.name, timed_runs if whole.is_step else undisturbed(timed_runs))
    accounted = sum(running(each, 1) - running(each, 0) for each in programs)
    for count in (each for each in found if each.metric is CALLS and each.is_step):
        # The Python around each further call.
        inside = timed.get(f"run_time of {count.series.program}")
        around = count.series.call_seconds - (inside.values[count.rise > 0] if inside else 0)
        accounted += count.rise * max(around, 0) * (main is inside)
    accounted += sum(timed[name].rise for name in _PHASES if name in timed)
    helpers = [[name for name in side if side[name].get("is_helper")] for side in survey.programs]
    before, after = (
        statistics.median(
            sum(run.get(f"compile_time of {name}") or 0 for name in names) for run in runs
        )
        for names, runs in zip(helpers, zip(*pairs, strict=True), strict=True)
    )
    return replace(
        seconds,
        helpers=len(helpers[1]),
        of_helpers=(before, after),
        program=str(main.series.program) if main else "",
        is_sampled=bool(whole.series.stop_after),
        accounted=accounted,
        confirmed=shares.confirmed_in(whole, found),
    )


def _of_a_case(workload: Workload, first: Comparison, warm: Comparison) -> Seconds:
    """One call is the run. What its first call costs more than a warm one is paid once."""
    old, new = (
        Run(max(cold - each, 0.0), each, 1)
        for cold, each in zip(first.values, warm.values, strict=True)
    )
    return Seconds(workload.name, [(old, new)], confirmed=first.rise * first.is_step)


def _calls(outcome: Outcome, program: Comparison | None) -> int:
    return int((outcome.get("calls") or {}).get(program and program.series.program, 0))


def _phases(outcome: Outcome) -> float:
    return float(sum(outcome.get(name) or 0 for name in _PHASES))
