"""The words that the gate's terminal and Markdown reports share."""

from jaxwatch.analysis.findings import BREAKAGES, Finding, Kind, of_kind
from jaxwatch.analysis.verdict import GateReport
from jaxwatch.report.numbers import format_change, format_value

HEADINGS = ("Outcome", "Benchmark", "Before", "After", "Ratio (95% interval)", "Phase", "Reason")
QUIET_KINDS: tuple[Kind, ...] = ("skipped", "same_program", "unchanged")
LISTED_KINDS: tuple[Kind, ...] = ("new", "fixed", "removed", "unconfirmed", "still_failing")


def row(finding: Finding) -> list[str]:
    before, after = (format_value(value, finding.unit) for value in (finding.before, finding.after))
    phase = "" if finding.kind in QUIET_KINDS else finding.phase or ""
    outcome = finding.kind.replace("_", " ")
    return [
        outcome,
        finding.benchmark,
        before,
        after,
        format_change(finding),
        phase,
        finding.reason,
    ]


def headline(report: GateReport) -> str:
    if report.verdict == "error":
        return "No verdict"
    counts = {
        "broken": len(of_kind(report.findings, *BREAKAGES)),
        "worse": len(of_kind(report.findings, "regression")),
        "better": len(of_kind(report.findings, "improvement")),
        "unconfirmed": len(of_kind(report.findings, "unconfirmed")),
    }
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    word = {"pass": "Passed", "accepted": "Regression accepted", "regression": "Failed"}
    total = len(report.findings)
    return (
        f"{word[report.verdict]}: {summary or 'no change'} in {total} benchmark{'s' * (total != 1)}"
    )
