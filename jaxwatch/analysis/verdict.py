"""The outcome of one gate run. Its fields are the JSON report's."""

from dataclasses import dataclass, field
from typing import Literal

from jaxwatch.analysis.findings import BREAKAGES, Finding, HloChange

Verdict = Literal["pass", "accepted", "regression", "error"]
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "accepted": 0, "regression": 1, "error": 2}


@dataclass
class Compared:
    name: str
    commit: str | None = None
    packages: dict[str, str] = field(default_factory=dict)


@dataclass
class GateReport:
    verdict: Verdict
    base: Compared
    head: Compared
    command: str
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    hlo: dict[str, HloChange] = field(default_factory=dict)
    format: Literal[1] = 1


def decide(findings: list[Finding], accept_regressions: bool) -> Verdict:
    kinds = {finding.kind for finding in findings}
    if kinds.intersection(BREAKAGES):
        return "regression"
    if "regression" in kinds:
        return "accepted" if accept_regressions else "regression"
    return "pass" if kinds - {"skipped", "still_failing", "removed"} else "error"
