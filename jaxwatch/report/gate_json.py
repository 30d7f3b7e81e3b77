"""The gate's report as JSON. Reading checks every field, because the file may be a stranger's."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from jaxwatch.analysis.judging import GateVerdict
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.questions.gate import Gate
from jaxwatch.model import Cost, HloChange, Verdict
from jaxwatch.store.confirmations import ComparisonJson

MAX_BYTES = 5_000_000  # The full tier's report has under 1 MB.
_MOST_COSTS = 3


@dataclass
class Side:
    """The base or the head, as far as the run got with it."""

    name: str
    commit: str | None = None
    packages: dict[str, str] = field(default_factory=dict)


@dataclass
class GateReport:
    """report.json. The terminal's and the Markdown report are made from it too."""

    verdict: GateVerdict
    base: Side
    head: Side
    command: str
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    findings: list[ComparisonJson] = field(default_factory=list)
    hlo: dict[str, HloChange] = field(default_factory=dict)
    format: Literal[1] = 1
    costs: dict[str, tuple[Cost, ...]] = field(default_factory=dict)  # By benchmark.
    changes: list[str] = field(default_factory=list)  # The benchmarks that moved, in order of harm.
    not_compared: list[dict[str, str]] = field(default_factory=list)

    def of_kind(self, *kinds: Verdict) -> list[ComparisonJson]:
        """The findings with these verdicts, the most harmful first."""
        places = {name: place for place, name in enumerate(self.changes)}
        found = (finding for finding in self.findings if finding.kind in kinds)
        return sorted(found, key=lambda finding: places.get(finding.benchmark, len(places)))


def report_of(gate: Gate, verdict: GateVerdict, error: str | None) -> GateReport:
    answer, (base, head) = gate.answer, map(Side, gate.names)
    for side, build in zip((base, head), answer.builds, strict=False):
        side.commit, side.packages = build.commit, dict(build.packages)
    findings = sorted(map(ComparisonJson.of, answer.comparisons), key=lambda row: row.benchmark)
    hlo = {each.workload: each.hlo for each in answer.comparisons if each.hlo}
    costs = {
        each.series.name: each.explanation.costs[:_MOST_COSTS]
        for each in answer.comparisons
        if each.explanation.costs
    }
    conclusion = answer.conclusion
    return GateReport(
        *(verdict, base, head, gate.command, error, answer.notes, findings, hlo),
        costs=costs,
        changes=[each.series.name for each in conclusion.changes],
        not_compared=[{"what": each.what, "why": each.why} for each in conclusion.not_compared],
    )


def dump(report: GateReport) -> bytes:
    return TypeAdapter(GateReport).dump_json(report, indent=1) + b"\n"


def load(path: Path) -> GateReport:
    if not path.is_file() or path.is_symlink():
        raise JaxwatchError(f"There is no report at {path}. 'asv continuous' writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise JaxwatchError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a report.")
    try:
        return TypeAdapter(GateReport).validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise JaxwatchError(f"{path} is not a gate report: at {place!r}: {first['msg']}.") from None
