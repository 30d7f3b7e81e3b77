"""Gives a script or an eager case a series for each program that it compiles on both builds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from jaxwatch.investigate.runner import Runner, value_in, values_in
from jaxwatch.metrics import RUN_TIME, WALL_TIME, Metric, Threshold
from jaxwatch.model import Build, Series, Workload
from jaxwatch.probe.client import Values

MOST_PROGRAMS = 20
WATCHED = "watched"  # The tag of a script or an eager case.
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
        task = "exact" if workload.case.is_script else "programs"
        return cls(*map(values_in, runner.measure_once(replace(workload, task=task), base, head)))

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

    def calls(self, name: str) -> int:
        """How often it runs at least. Only the calls of a slow program are counted."""
        return max(int(side[name]["calls"]) for side in self.programs)

    def is_small(self, name: str) -> bool:
        own = {*self.old.get("functions", ()), *self.new.get("functions", ())}
        chars = max(side.get(f"stablehlo_chars of {name}", 0) for side in (self.old, self.new))
        seconds = max(side[name]["call"] or 0 for side in self.programs if name in side)
        return _function(name) not in own and chars < _SMALL_CHARS and seconds < _SMALL_SECONDS

    def _cost(self, name: str) -> float:
        sides = (side[name] for side in self.programs)
        return max(float(each["compile"] + (each["call"] or 0) * each["calls"]) for each in sides)


def with_programs(
    runner: Runner, workload: Workload, base: Build, head: Build, notes: list[str]
) -> Workload:
    """A workload that runs on both builds, with its programs' series. It notes what is left out."""
    if not workload.program_metrics and not workload.case.is_script:
        return workload
    is_eager = value_in(runner.measure_once(workload, head)[0], "is_eager")
    if not (workload.case.is_script or is_eager):
        return workload
    survey, said = Survey.of(runner, workload, base, head), []
    own = [series for series in workload.series if not series.program]
    lines = survey.old.get("lines_run"), survey.new.get("lines_run")
    if lines[0] and lines[1] and _OTHER_WORK.is_met(lines[0], lines[1]):
        own = [series for series in own if series.metric is not WALL_TIME]
        said.append(
            f"{workload.name} runs {lines[0]:,} of its own lines on {base.label} and "
            f"{lines[1]:,} on {head.label}, as with a loop that watches the clock. So its whole "
            "time is not judged."
        )
    shared = survey.shared()
    kept = [name for name in shared if not survey.is_small(name)]
    everything = dict.fromkeys(name for side in survey.programs for name in side)
    if unmatched := [
        name for name in everything if name not in shared and not survey.is_small(name)
    ]:
        listed = ", ".join(list(_count_by_function(unmatched))[:MOST_PROGRAMS])
        said.append(
            f"{base.label} and {head.label} compile other programs for {listed}, which so count "
            "only in the whole run."
        )
    if rest := len(everything) - len(unmatched) - len(kept[:MOST_PROGRAMS]):
        said.append(f"{workload.name}: its smaller programs ({rest}) count only in the whole run.")
    if not ("programs" in survey.old and "programs" in survey.new):
        said = [f"{workload.name}: its programs cannot be told apart on one side."]
    notes += [note for note in said if note not in notes]
    own += [
        series_of_program(workload, m, name)
        for name in kept[:MOST_PROGRAMS]
        for m in workload.program_metrics
    ]
    if RUN_TIME in workload.program_metrics:
        loops = [
            name for name in survey.old.get("loops", ()) if name in survey.new.get("loops", ())
        ]
        own += [
            replace(series_of_program(workload, RUN_TIME, name), is_loop=True) for name in loops
        ]
    return replace(workload, series=tuple(own), tags=workload.tags | {WATCHED})


def series_of_program(workload: Workload, metric: Metric, program: str) -> Series:
    tasks = ("exact", "timings") if workload.case.is_script else ("programs", "program_timings")
    name = f"{workload.name} {metric.name} of {program}"
    task = tasks[not metric.is_exact]
    return Series(name, workload.name, metric, metric.unit, task, program=program)


def _function(name: str) -> str:
    return name.partition(" #")[0]


def _count_by_function(names: Iterable[str]) -> Counter[str]:
    return Counter(map(_function, names))
