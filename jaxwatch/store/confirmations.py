"""Comparisons as they are written, in confirmations.jsonl and in the gate's report."""

import sys
from dataclasses import dataclass
from typing import Self

from pydantic import TypeAdapter

from jaxwatch.analysis.links import Link
from jaxwatch.metrics import ratio_of
from jaxwatch.model import Cause, Comparison, Layer, Pair, Verdict

CONFIRMATIONS_FILE = "confirmations.jsonl"


@dataclass(frozen=True)
class ComparisonJson:
    """A comparison without its builds."""

    benchmark: str
    case: str
    metric: str
    unit: str
    kind: Verdict
    before: float | None = None
    after: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    pairs: int = 0
    reason: str = ""
    phase: str | None = None

    @classmethod
    def of(cls, found: Comparison) -> Self:
        series = found.series
        return cls(
            *(series.name, series.workload, series.metric.name, series.unit, found.verdict),
            *(found.before, found.after, found.ratio, found.interval, found.pairs),
            *(found.reason, found.phase),
        )


@dataclass(frozen=True)
class CauseJson:
    """A cause without its commit."""

    layer: Layer
    evidence: str
    library: str | None = None


@dataclass(frozen=True)
class ConfirmationLine:
    """A comparison of two revisions on one machine. Of two lines on the same, the later counts."""

    before: str
    after: str
    version: str
    finding: ComparisonJson
    blame: CauseJson | None = None
    backend: str = "cpu"
    other_hardware: str | None = None  # In old lines: where it ran, if not on the folder's machine.
    hardware: str | None = None
    taken_at: int | None = None  # In milliseconds. It tells repetitions apart.
    samples: tuple[Pair, ...] = ()
    culprit: str | None = None  # Where `after` is a merge: the commit in its branch.

    @classmethod
    def of(cls, found: Comparison, backend: str, taken_at: int | None) -> Self:
        told = found.cause
        cause = CauseJson(told.layer, told.evidence, told.library) if told.evidence else None
        place = (found.base.commit, found.head.commit, found.series.version)
        samples = tuple((float(f"{a:.5g}"), float(f"{b:.5g}")) for a, b in found.samples)
        return cls(
            *(*place, ComparisonJson.of(found), cause, backend),
            hardware=found.hardware,
            taken_at=taken_at,
            samples=samples,
            culprit=found.cause.commit,
        )

    def link(self, machines_hardware: str) -> Link | None:
        """Return the line as evidence for the analysis, or None if it has no values."""
        row, shared = self.finding, sys.intern
        if row.before is None or row.after is None:
            return None
        ratio = ratio_of(row.before, row.after) if row.ratio is None else row.ratio  # From 0.
        cause = _NONE
        if blame := self.blame:
            cause = Cause(blame.layer, blame.evidence, self.culprit, library=blame.library)
        return Link(
            *(shared(self.before), shared(self.after), row.kind, row.before, row.after, ratio),
            *(row.interval, row.pairs, row.phase and shared(row.phase), cause),
            shared(self.hardware or self.other_hardware or machines_hardware),
            self.taken_at,
        )


_NONE = Cause()
LINE = TypeAdapter(ConfirmationLine)
