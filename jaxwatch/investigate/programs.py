"""Gives a script or an eager case a series for each program that it compiles on both builds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RUN_TIME, WALL_TIME, Metric, Threshold
from jaxwatch.model import Build, Series, Workload
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.tasks import Task

MOST_PROGRAMS = 20
COSTLY = "costly"  # The tag of a script or an eager case, for which a pair takes a whole run.
# JAX compiles one for each eager operation. Below both of these, it counts only in the whole run.
_SMALL_CHARS, _SMALL_SECONDS = 1_500, 0.002
_OTHER_WORK = Threshold(1.1, 20)  # In lines that the script itself runs.


@dataclass(frozen=True)
class Survey:
    """What one watched run on each of two builds has shown."""

    old: Values
    new: Values

    @classmethod
    def of(cls, runner: Runner, workload: Workload, base: Build, head: Build) -> "Survey":
        old, new = runner.measure_once(workload.doing(Task.PROGRAMS), base, head)
        return cls(old.values, new.values)

    @property
    def programs(self) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        return self.old.get("programs", {}), self.new.get("programs", {})

    def shared(self) -> list[str]:
        """The programs that are surely the same one on both sides, the costliest first."""
        old, new = self.programs
        before, after = _count_by_function(old), _count_by_function(new)
        names = [
            name
            for name in old
            if before[_function(name)] == after[_function(name)]
            if old[name]["shapes"] == new[name]["shapes"]
        ]
        return sorted(names, key=self._cost, reverse=True)

    def calls(self, name: str) -> int | None:
        """How often a program runs. Only the calls of a slow one are counted, on either side."""
        seen = [side[name] for side in self.programs]
        counted = [each["calls"] for each in seen if each.get("is_counted", True)]
        return max(counted, default=None)

    def is_small(self, name: str) -> bool:
        own = {*self.old.get("functions", ()), *self.new.get("functions", ())}
        chars = max(side.get(f"stablehlo_chars of {name}", 0) for side in (self.old, self.new))
        seconds = max(side[name]["call"] or 0 for side in self.programs if name in side)
        return _function(name) not in own and chars < _SMALL_CHARS and seconds < _SMALL_SECONDS

    def _cost(self, name: str) -> float:
        sides = (side[name] for side in self.programs)
        return max(float(each["compile"] + (each["call"] or 0) * each["calls"]) for each in sides)


def with_programs(
    runner: Runner, workload: Workload, base: Build, head: Build
) -> tuple[Workload, list[NotCompared]]:
    """Add its programs' series to a workload that runs on both builds, and say what is left out."""
    is_eager = workload.program_metrics and runner.measure_once(workload, head)[0].get("is_eager")
    if not (workload.subject.runs_whole or is_eager):
        return workload, []
    survey, name = Survey.of(runner, workload, base, head), workload.name
    own, left_out = [series for series in workload.series if not series.program], []
    lines = survey.old.get("lines_run", 0), survey.new.get("lines_run", 0)
    if WALL_TIME in workload.metrics and all(lines) and _OTHER_WORK.is_met(*lines):
        own = [series for series in own if series.metric is not WALL_TIME]
        why = (
            f"it runs {lines[0]:,} of its own lines on {base.label} and {lines[1]:,} on "
            f"{head.label}. It does other work, or a loop in it watches the clock"
        )
        left_out.append(NotCompared(f"{name} {WALL_TIME.name}", why))
    shared = survey.shared()
    large = [each for each in shared if not survey.is_small(each)]
    kept = large[:MOST_PROGRAMS]
    if (beyond := len(large) - len(kept)) and workload.program_metrics:
        what = f"{beyond} of the programs of {name}"
        left_out.append(NotCompared(what, f"only the {MOST_PROGRAMS} costliest have series", False))
    everything = dict.fromkeys(each for side in survey.programs for each in side)
    unmatched = [each for each in everything if each not in shared and not survey.is_small(each)]
    if not ("programs" in survey.old and "programs" in survey.new):
        left_out.append(NotCompared(f"the programs of {name}", "one side hides them", False))
    elif unmatched and workload.program_metrics:
        listed = ", ".join(list(_count_by_function(unmatched))[:MOST_PROGRAMS])
        why = f"{base.label} and {head.label} compile other programs, which count only in the whole"
        left_out.append(NotCompared(f"{listed} of {name}", why, False))
    if (rest := len(everything) - len(unmatched) - len(large)) and workload.program_metrics:
        what = f"{rest} small program{'s' * (rest > 1)} of {name}"
        left_out.append(NotCompared(what, "they count only in the whole", False))
    own += [
        replace(series_of_program(workload, metric, each), calls=survey.calls(each))
        for each in kept
        for metric in workload.program_metrics
    ]
    if RUN_TIME in workload.program_metrics:
        loops = [
            each for each in survey.old.get("loops", ()) if each in survey.new.get("loops", ())
        ]
        own += [
            replace(series_of_program(workload, RUN_TIME, each), is_loop=True) for each in loops
        ]
    return replace(workload, series=tuple(own), tags=workload.tags | {COSTLY}), left_out


def series_of_program(workload: Workload, metric: Metric, program: str) -> Series:
    task = workload.task_of_series(Task.PROGRAMS if metric.is_exact else Task.PROGRAM_TIMINGS)
    name = f"{workload.name} {metric.name} of {program}"
    return Series(name, workload.name, metric, metric.unit, task, program=program)


def _function(name: str) -> str:
    return name.partition(" #")[0]


def _count_by_function(names: Iterable[str]) -> Counter[str]:
    return Counter(map(_function, names))
