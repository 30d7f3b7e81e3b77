"""Steps between neighbouring measurements of one series."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from jaxwatch.analysis.findings import Blame, Finding, Layer
from jaxwatch.analysis.thresholds import UNMISTAKABLE, Threshold, is_exact, ratio_of, threshold_for


@dataclass(frozen=True)
class Record:
    """One revision's stored values: None for a failure, NaN for a skip, absent if not measured."""

    commit: str
    label: str
    is_release: bool
    jaxlib: str | None
    values: Mapping[str, float | None]
    backend: str = "cpu"


@dataclass(frozen=True)
class Step:
    benchmark: str
    metric: str
    before: Record
    after: Record
    values: tuple[float, float]

    @property
    def ratio(self) -> float:
        return ratio_of(*self.values)

    def is_at_least(self, factor: float) -> bool:
        return Threshold(factor).is_met(*self.values)


@dataclass(frozen=True)
class FollowUp:
    """The revision before a step, measured alternately with the step's own or a later one."""

    commit: str
    finding: Finding
    other_hardware: str | None = None


@dataclass(frozen=True)
class JudgedStep:
    step: Step
    unit: str
    confirmation: Finding | None  # From measuring its two revisions alternately.
    blame: Blame | None = None
    other_hardware: str | None = None  # That of the confirmation, unless it is the machine's own.
    follow_up: FollowUp | None = None  # The one that reaches furthest.

    @property
    def cause(self) -> Layer:
        if self.blame:
            return self.blame.layer
        jaxlib = self.step.before.jaxlib
        return "jax" if jaxlib and jaxlib == self.step.after.jaxlib else "unknown"

    @property
    def evidence(self) -> Literal["exact", "confirmed", "not confirmed", "refuted"]:
        if is_exact(self.step.metric):
            return "exact"
        if self.confirmation is None or self.confirmation.kind == "unconfirmed":
            return "not confirmed"
        claimed = "regression" if self.step.ratio > 1 else "improvement"
        return "confirmed" if self.confirmation.kind == claimed else "refuted"

    @property
    def values(self) -> tuple[float, float]:
        """The paired ones where there are any, as they are free of drift."""
        check = self.confirmation
        if check and check.before is not None and check.after is not None:
            return check.before, check.after
        return self.step.values

    def is_trusted(self, on_steady_machine: bool) -> bool:
        if self.evidence == "not confirmed" and on_steady_machine:
            return UNMISTAKABLE.is_met(*self.values)
        return self.evidence in ("exact", "confirmed")


def find_steps(line: Sequence[Record], benchmark: str, metric: str) -> Iterator[Step]:
    """Every change that meets the threshold, from one value to the next, oldest first."""
    points = [
        (record, value)
        for record in line
        if (value := record.values.get(benchmark)) is not None and not math.isnan(value)
    ]
    for (before, old), (after, new) in itertools.pairwise(points):
        same_jaxlib = before.jaxlib == after.jaxlib and not after.is_release
        if threshold_for(metric, same_jaxlib).is_met(old, new):
            yield Step(benchmark, metric, before, after, (old, new))
