"""Comparisons as format 1 writes them, in confirmations.jsonl and in the gate's report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import TypeAdapter

from jaxwatch.metrics import metric_named
from jaxwatch.model import Build, Cause, Comparison, Layer, Series, Verdict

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


@dataclass(frozen=True)
class ConfirmationLine:
    """A comparison in alternating pairs, with the commits of its builds."""

    before: str
    after: str
    version: str
    finding: ComparisonJson
    blame: CauseJson | None = None
    backend: str = "cpu"
    other_hardware: str | None = None

    @classmethod
    def of(cls, found: Comparison, backend: str) -> Self:
        cause = CauseJson(found.cause.layer, found.cause.evidence) if found.cause.evidence else None
        place = (found.base.commit, found.head.commit, found.series.version)
        return cls(*place, ComparisonJson.of(found), cause, backend, found.other_hardware)

    def comparison(self, builds: Mapping[str, Build]) -> Comparison:
        row = self.finding
        series = Series(
            row.benchmark, row.case, metric_named(row.metric), row.unit, "", self.version
        )
        return Comparison(
            *(series, builds[self.before], builds[self.after], row.kind, row.before, row.after),
            *(row.ratio, row.interval, row.pairs, row.reason, row.phase),
            cause=Cause(self.blame.layer, self.blame.evidence) if self.blame else Cause(),
            other_hardware=self.other_hardware,
        )

    @property
    def key(self) -> tuple[str, ...]:
        return self.before, self.after, self.finding.benchmark, self.version, self.backend

    @property
    def rank(self) -> tuple[bool, bool]:
        """Of two verdicts on one step, the first stays unless the second ranks higher."""
        return self.other_hardware is None, self.blame is not None


LINE = TypeAdapter(ConfirmationLine)
