"""Decides how each series of a script is measured, so that the script runs as seldom as it can.

A program is timed by replaying it wherever that is possible and cheaper than a whole run. One
pair of timed runs, which the comparison uses again, tells what each side's work is like.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.analysis.conclusion import FELT, NotCompared
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.survey import Survey, can_replay
from jaxwatch.metrics import CALLS, RUN_TIME, WALL_TIME, Threshold
from jaxwatch.model import Build, Series, Workload
from jaxwatch.probe.outcome import Outcome, Values
from jaxwatch.probe.tasks import Task

LONG_PAIR_SECONDS = 10.0
_WORTH_A_REPLAY = 0.25  # The share of a run that one call or one compilation takes at most.
_CHEAP_SECONDS = 0.5
_OTHER_WORK, _OTHER_TIME = Threshold(1.1, 2), Threshold(1.25)
_BEYOND_CHANCE = 4  # The ratio of two counts of calls that both vary from run to run.
_SAMPLE_SECONDS = 4.0  # Of steps, in each timed run of a script that is stopped.
_OF_THE_END = ("compilations", "recompilations", "unstable_lowering")


def planned(
    runner: Runner, workload: Workload, survey: Survey, base: Build, head: Build
) -> tuple[Workload, list[NotCompared]]:
    """Give each series its task, and drop those that would compare unequal work."""
    stop_after = _sample(survey)
    series, gaps = _of_a_sample(workload, survey, stop_after)
    series = [
        replace(each, task=Task.OWN_RUNS)
        if _is_replayed(runner, workload, each, survey, (base, head))
        else replace(each, stop_after=stop_after if each.task is Task.TIMED_RUN else None)
        for each in series
    ]
    timed = workload.only(each for each in series if each.task is Task.TIMED_RUN)
    if not timed.series:
        return replace(workload, series=tuple(series)), gaps
    pair = runner.pair(timed, base, head, 0)
    if all(each.ran for each in pair):
        series = [_with_timed_runs(each, pair) for each in series]
        if not stop_after and (why := _clocked(survey, pair, base, head)):
            gaps += [NotCompared(s.name, why) for s in series if s.metric is WALL_TIME]
            series = [each for each in series if each.metric not in (WALL_TIME, CALLS)]
    return replace(workload, series=tuple(series)), gaps


def _sample(survey: Survey) -> tuple[str, int] | None:
    """Where a traced run was stopped, the call at which all timed runs stop."""
    stopped = [side for side in (survey.old, survey.new) if side.get("stopped_after")]
    if not stopped:
        return None
    name = stopped[0]["stopped_after"][0]

    def calls_in_a_sample(side: Values) -> int:
        early, share = (
            side["calls_until_steady"].get(name, 0),
            _SAMPLE_SECONDS / side["steady_seconds"],
        )
        return math.ceil(early + (side["calls"].get(name, 0) - early) * min(share, 1.0))

    return name, max(2, min(map(calls_in_a_sample, stopped)))


def _of_a_sample(
    workload: Workload, survey: Survey, stop_after: tuple[str, int] | None
) -> tuple[list[Series], list[NotCompared]]:
    """Drop what a stopped run does not show, and say that the rest was not run."""
    if survey.old.get("loops"):  # A timing loop may choose its own number of calls.
        workload = workload.only(each for each in workload.series if each.metric is not CALLS)
    if not stop_after:
        return list(workload.series), []
    is_stopped = [bool(side.get("stopped_after")) for side in (survey.old, survey.new)]

    def is_shown(series: Series) -> bool:
        if series.metric is CALLS:  # A count that was cut short is a lower bound.
            cut, ended = survey.programs[:: 1 if is_stopped[0] else -1]
            name = str(series.program)
            return not all(is_stopped) and cut[name]["calls"] > ended[name]["calls"]
        if series.metric.name == "memory_growth":  # The slower side may have had too few passes.
            return all("memory_growth" in side for side in (survey.old, survey.new))
        return series.task is not Task.STABILITY and (
            all(is_stopped) or series.metric.name not in _OF_THE_END
        )

    name, calls = stop_after
    why = f"it was stopped after {calls:,} calls of {name}. A longer --timeout lets it go on"
    gap = NotCompared(f"the rest of {workload.name}, which was not run", why, matters=False)
    return list(filter(is_shown, workload.series)), [gap]


def _is_replayed(
    runner: Runner, workload: Workload, series: Series, survey: Survey, builds: Sequence[Build]
) -> bool:
    if not (series.metric is RUN_TIME and series.of_one_program):
        return False
    name = str(series.program)
    if not all(side[name].get("can_be_replayed") for side in survey.programs):
        return False
    # Each whole run gives the time of a long call for nothing.
    runs = replays = 0.0
    for side in (survey.old, survey.new):
        seen, is_ready = side["programs"][name], name in side.get("saved_as_compiled", ())
        runs += side.get("traced_seconds", 0)
        replays += (seen["call"] or 0) + (0 if is_ready else seen["compile"])
    if replays > max(_WORTH_A_REPLAY * runs, _CHEAP_SECONDS):
        return False
    return all(can_replay(runner, workload, name, build) for build in builds)


def _with_timed_runs(series: Series, pair: Sequence[Outcome]) -> Series:
    """Add how often its program is called, and move a compilation that changed to a replay."""
    if not series.of_one_program:
        return series
    calls = [(each.get("calls") or {}).get(series.program, 0) for each in pair]
    series = replace(series, calls=max(calls) or series.calls)
    runs = [each.get("wall_time") or 0 for each in pair]
    if series.metric is CALLS and max(calls):
        busier = pair[calls[1] > calls[0]]
        return replace(series, call_seconds=(busier.get("step_seconds") or 0) / max(calls))
    times = [each.get(series.key) or 0 for each in pair]
    is_changed = Threshold(1.25, FELT["seconds"]).is_met(*times)
    is_cheaper = sum(runs) > LONG_PAIR_SECONDS and sum(times) < _WORTH_A_REPLAY * sum(runs)
    if series.metric.name == "compile_time" and is_changed and is_cheaper:
        return replace(series, task=Task.OWN_COMPILES, stop_after=None)
    return series


def _clocked(survey: Survey, timed: Sequence[Outcome], base: Build, head: Build) -> str | None:
    """Say so if the two sides did other work for a reason that is not the build."""
    if survey.old.get("loops"):  # Those count by the cost of one call.
        return None
    old, new = (each.get("calls") or {} for each in timed)
    spans = [each.get("step_seconds") or 0 for each in timed]
    for name in (name for name in survey.shared() if not survey.is_small(name)):
        counts = old.get(name, 0), new.get(name, 0)
        traced = [side[name]["calls"] for side in survey.programs]
        is_steady = not any(map(_OTHER_WORK.is_met, counts, traced))
        fewer, more = sorted(zip(counts, traced, strict=True))
        is_apart = is_steady or min(more) >= _BEYOND_CHANCE * max(fewer)
        takes_longer = _OTHER_TIME.is_met(*spans) and (spans[0] < spans[1]) == (
            counts[0] < counts[1]
        )
        if not (takes_longer and is_apart if _OTHER_WORK.is_met(*counts) else is_steady):
            return (
                f"it calls {name} {counts[0]:,} times on {base.label} and {counts[1]:,} on "
                f"{head.label}. A loop in it watches the clock, or its length is left to chance"
            )
    return None
