"""The words that the gate's terminal and Markdown reports share."""

from jaxwatch.model import BREAKAGES, Verdict
from jaxwatch.report.explanation_words import COST_HEADINGS, cost_row
from jaxwatch.report.gate_json import GateReport
from jaxwatch.report.numbers import format_change, format_outcome, format_value
from jaxwatch.store.confirmations import ComparisonJson

HEADINGS = ("Outcome", "Benchmark", "Before", "After", "Ratio (95% interval)", "Phase", "Reason")
HEADINGS_OF_COSTS = ("Benchmark", *COST_HEADINGS)
QUIET_KINDS: tuple[Verdict, ...] = ("skipped", "same_program", "unchanged")
LISTED_KINDS: tuple[Verdict, ...] = (
    "new",
    "fixed",
    "removed",
    "unconfirmed",
    "still_failing",
    "lost",
)
_NOT_COMPARED: tuple[Verdict, ...] = ("lost", "still_failing", "new", "fixed", "removed", "skipped")


def row(finding: ComparisonJson) -> list[str]:
    before, after = (format_value(value, finding.unit) for value in (finding.before, finding.after))
    phase = "" if finding.kind in QUIET_KINDS else finding.phase or ""
    outcome = format_outcome(finding.kind, finding)
    return [
        outcome,
        finding.benchmark,
        before,
        after,
        format_change(finding),
        phase,
        finding.reason,
    ]


def cost_rows(report: GateReport) -> list[list[str]]:
    return [[name, *cost_row(cost)] for name, costs in report.costs.items() for cost in costs]


def headline(report: GateReport) -> str:
    if report.verdict == "error":
        return "No verdict"
    counts = {
        "broken": len(report.of_kind(*BREAKAGES)),
        "worse": len(report.of_kind("regression")),
        "better": len(report.of_kind("improvement")),
        "unconfirmed": len(report.of_kind("unconfirmed")),
    }
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    word = {"pass": "Passed", "accepted": "Regression accepted", "regression": "Failed"}
    total = len(report.findings)
    text = (
        f"{word[report.verdict]}: {summary or 'no change'} in {total} benchmark{'s' * (total != 1)}"
    )
    left_out = [(len(report.of_kind(kind)), kind.replace("_", " ")) for kind in _NOT_COMPARED]
    listed = ", ".join(f"{count} {word}" for count, word in left_out if count)
    return f"{text}. Not compared: {listed}" if listed else text
