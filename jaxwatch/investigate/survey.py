"""Matches the programs that a script or an eager case compiles on two builds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Workload
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Replay
from jaxwatch.probe.tasks import Task

# One of JAX's own helper programs counts by itself only if its calls are so long, or so many.
_LONG_CALL_SECONDS, _MANY_CALLS = 0.002, 1_000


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

    def matched(self) -> list[str]:
        """The programs that are surely the same one on both sides, in the order of the run."""
        old, new = self.programs
        before, after = _count_by_function(old), _count_by_function(new)
        return [
            name
            for name in old
            if before[_function(name)] == after[_function(name)]
            if old[name]["shapes"] == new[name]["shapes"]
        ]

    def shared(self) -> list[str]:
        """The matched programs, the costliest first."""
        return sorted(self.matched(), key=self._cost, reverse=True)

    def unmatched(self) -> list[str]:
        """The functions whose programs differ in number or in shapes, but for JAX's helpers."""
        names = {name: None for side in self.programs for name in side}.keys() - self.matched()
        return sorted(_count_by_function(name for name in names if not self.is_small(name)))

    def either(self, name: str, fact: str) -> Any:
        """The greater of what the two sides say of a program. For a flag: whether one has it."""
        return max(side[name].get(fact) or 0 for side in self.programs if name in side)

    def is_small(self, name: str) -> bool:
        """Whether it is one of JAX's helper programs, and counts only in the whole run."""
        is_long = self.either(name, "call") >= _LONG_CALL_SECONDS and self.either(name, "calls") > 1
        is_long |= self.either(name, "call") >= 10 * _LONG_CALL_SECONDS
        is_helper = all(side[name].get("is_helper") for side in self.programs if name in side)
        return is_helper and not (is_long or self.either(name, "calls") >= _MANY_CALLS)

    def _cost(self, name: str) -> float:
        sides = (side[name] for side in self.programs)
        return max(float(each["compile"] + (each["call"] or 0) * each["calls"]) for each in sides)


def can_replay(runner: Runner, workload: Workload, program: str, build: Build) -> bool:
    """Whether a script's program can be called by itself. One that may call out is tried."""
    (traced,) = runner.measure_once(workload.doing(Task.PROGRAMS), build)
    seen = (traced.get("programs") or {}).get(program, {})
    if not (seen.get("can_be_replayed") and seen.get("calls_out")):
        return bool(seen.get("can_be_replayed"))
    alone = saved_by(runner, workload, build).doing(Task.OWN_RUNS, [program])
    return runner.measure_once(alone, build)[0].ran


def saved_by(runner: Runner, workload: Workload, build: Build) -> Workload:
    """The programs that a script's traced run on one build has saved, for any build to replay."""
    return replace(workload, subject=Replay(runner.recording(workload, build)))


def _function(name: str) -> str:
    return name.partition(" #")[0]


def _count_by_function(names: Iterable[str]) -> Counter[str]:
    return Counter(map(_function, names))
