"""What a comparison of two revisions found, for one benchmark and as a whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

Kind = Literal[
    # The later revision is worse.
    "regression", "crash", "timeout", "out_of_memory", "error", "wrong_result", "now_skipped",
    # Worth a line in the report.
    "improvement", "unconfirmed", "new", "fixed", "removed", "still_failing",
    # Nothing to say.
    "unchanged", "same_program", "skipped",
]  # fmt: skip

Layer = Literal["jax", "jaxlib", "both", "unknown"]

BREAKAGES: tuple[Kind, ...] = (
    "crash",
    "timeout",
    "out_of_memory",
    "error",
    "wrong_result",
    "now_skipped",
)
FAILING: tuple[Kind, ...] = ("regression", *BREAKAGES)

_PHASES = {
    "trace_time": "trace",
    "python_calls": "trace and lower",
    "lower_time": "lower",
    "stablehlo_chars": "lower",
    "compile_time": "compile",
    "hlo_chars": "compile",
    "compilations": "compile",
    "run_time": "run",
    "temp_bytes": "run",
}


@dataclass(frozen=True)
class HloChange:
    operations: dict[str, tuple[int, int]]  # Counts before and after, where they differ.
    diff: str


@dataclass(frozen=True)
class Blame:
    layer: Layer
    evidence: str


@dataclass(frozen=True)
class Finding:
    benchmark: str  # With its parameters, as `-b` matches it.
    case: str
    metric: str
    unit: str
    kind: Kind
    before: float | None = None
    after: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    pairs: int = 0
    reason: str = ""
    phase: str | None = None


@dataclass
class Comparison:
    findings: list[Finding] = field(default_factory=list)
    hlo: dict[str, HloChange] = field(default_factory=dict)  # By case.


def of_kind(findings: Iterable[Finding], *kinds: Kind) -> list[Finding]:
    return [finding for finding in findings if finding.kind in kinds]


def with_phases(findings: Sequence[Finding]) -> list[Finding]:
    return [replace(finding, phase=_phase_of(finding, findings)) for finding in findings]


def _phase_of(finding: Finding, findings: Sequence[Finding]) -> str | None:
    """For a whole first call, the phase that moved most in the same direction."""
    if finding.metric != "first_call_time" or finding.kind not in ("regression", "improvement"):
        return _PHASES.get(finding.metric)
    assert finding.before is not None and finding.after is not None
    whole = finding.after - finding.before or 1.0
    shares = {
        _PHASES[other.metric]: (other.after - other.before) / whole
        for other in findings
        if other.case == finding.case and other.metric in _PHASES and other.unit == "seconds"
        if other.metric != "run_time" and other.before is not None and other.after is not None
    }
    if not shares:
        return None
    shares["run"] = 1 - sum(shares.values()) if len(shares) == 3 else 0
    return max(shares, key=shares.__getitem__)
