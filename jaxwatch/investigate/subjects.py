"""What to measure (a subject), and where (a side)."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jaxwatch.analysis.findings import Finding, Kind
from jaxwatch.history.environments import Environment, Environments
from jaxwatch.history.revisions import Line, Revision
from jaxwatch.probe.case import CaseRef
from jaxwatch.probe.client import Outcome, Probe, measure_in_turns


@dataclass(frozen=True)
class Side:
    revision: Revision
    environment: Environment
    probe: Probe

    def shares_jaxlib_with(self, other: "Side") -> bool:
        jaxlibs = {side.environment.packages["jaxlib"] for side in (self, other)}
        return len(jaxlibs) == 1 and Line.RELEASES not in (self.revision.line, other.revision.line)


@contextlib.contextmanager
def open_side(environments: Environments, revision: Revision) -> Iterator[Side]:
    environment = environments.get(revision)
    with Probe(environment.interpreter) as probe:
        yield Side(revision, environment, probe)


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
        return measure_in_turns([side.probe for side in sides], self.case, self.task, self.timeout)

    def finding(self, metric: str, kind: Kind, **details: Any) -> Finding:
        named = self.metrics[metric]
        return Finding(named.benchmark, self.name, metric, named.unit, kind, **details)
