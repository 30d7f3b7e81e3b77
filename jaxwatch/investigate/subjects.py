"""What to measure (a subject), and where (a side)."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from jaxwatch.analysis.findings import Finding, Kind
from jaxwatch.builds.environments import Environment, Environments
from jaxwatch.builds.revisions import Line, Revision
from jaxwatch.files import require_room
from jaxwatch.probe.client import Outcome, Probe, ProbeFailure, measure_in_turns
from jaxwatch.probe.reference import CaseRef


@dataclass(frozen=True)
class Side:
    revision: Revision
    environment: Environment
    probe: Probe
    known: dict[tuple[str, str], Outcome] = field(default_factory=dict)  # By case and task.

    def shares_jaxlib_with(self, other: "Side") -> bool:
        if self.revision == other.revision:
            return True
        jaxlibs = {side.environment.packages["jaxlib"] for side in (self, other)}
        return len(jaxlibs) == 1 and Line.RELEASES not in (self.revision.line, other.revision.line)


def open_side(
    environments: Environments, revision: Revision, settings: Mapping[str, str] | None = None
) -> contextlib.AbstractContextManager[Side]:
    return side_in(revision, environments.get(revision), settings or {})


@contextlib.contextmanager
def side_in(
    revision: Revision, environment: Environment, settings: Mapping[str, str]
) -> Iterator[Side]:
    interpreter = replace(environment.interpreter, settings=settings)
    with Probe(interpreter) as probe:
        yield Side(revision, replace(environment, interpreter=interpreter), probe)


@dataclass(frozen=True)
class Metric:
    benchmark: str
    unit: str


@dataclass(frozen=True, eq=False)
class Subject:
    """One task on one case: what a single fresh process measures."""

    name: str
    case: CaseRef
    task: str
    metrics: Mapping[str, Metric]
    timeout: float

    def measure(self, *sides: Side) -> list[Outcome]:
        """One fresh process on each side. What is timed runs in the order given."""
        probes = [side.probe for side in sides]
        outcomes = measure_in_turns(probes, self.case, self.task, self.timeout)
        if any(isinstance(outcome, ProbeFailure) for outcome in outcomes):
            require_room()  # A full disk is no revision's fault.
        return outcomes

    def measure_once(self, *sides: Side) -> list[Outcome]:
        """For what hardly varies: a side that has measured this already answers from memory."""
        key = (repr(self.case), self.task)
        new = [side for side in sides if key not in side.known]
        for side, outcome in zip(new, self.measure(*new), strict=True):
            side.known[key] = outcome
        return [side.known[key] for side in sides]

    def pair(self, base: Side, head: Side, round_number: int) -> list[Outcome]:
        """Who goes first alternates."""
        return self.measure(head, base)[::-1] if round_number % 2 else self.measure(base, head)

    def only(self, wanted: Collection[str]) -> Self:
        """With the cheapest task that still gives these metrics."""
        metrics = {metric: named for metric, named in self.metrics.items() if metric in wanted}
        task = self.task
        if task == "timings" and metrics.keys() == {"run_time"}:
            task = "warm_call"
        elif task == "timings" and "run_time" not in metrics:
            task = "first_call"
        return replace(self, metrics=metrics, task=task)

    def finding(self, metric: str, kind: Kind, **details: Any) -> Finding:
        named = self.metrics[metric]
        return Finding(named.benchmark, self.name, metric, named.unit, kind, **details)
