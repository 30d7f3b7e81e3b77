"""Results as text for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxwatch.analysis.findings import FAILING, of_kind
from jaxwatch.analysis.steps import JudgedStep
from jaxwatch.analysis.verdict import GateReport
from jaxwatch.builds.revisions import Line
from jaxwatch.investigate.search import Culprit
from jaxwatch.report.gate_words import HEADINGS, LISTED_KINDS, QUIET_KINDS, headline, row
from jaxwatch.report.numbers import format_change, format_ratio, format_value

_WIDTH_IN_LOGS = 200


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(Text(heading), overflow="fold")
    for cells in rows:
        table.add_row(*map(Text, cells))  # As Text, brackets in a name are not read as markup.
    console = Console()
    if not console.is_terminal:
        console.width = _WIDTH_IN_LOGS
    console.print(table)


def describe_culprit(culprit: Culprit, subject: str, old_jaxlib: str, new_jaxlib: str) -> str:
    finding, last = culprit.finding, culprit.suspects[-1]
    before, after = (format_value(value, finding.unit) for value in (finding.before, finding.after))
    change = f"{finding.benchmark}: {before} -> {after}, {format_change(finding)}"
    if not culprit.is_confirmed:
        return (
            f"No single commit is confirmed as the cause.\n{change} over the whole range.\n"
            "It may have crept in over several commits."
        )
    if len(culprit.suspects) > 1:
        suspects = ", ".join(revision.label for revision in culprit.suspects)
        headline = f"The {finding.kind} is in one of {suspects}. All but the last do not run."
    elif old_jaxlib != new_jaxlib and last.line is Line.UPSTREAM:
        headline = f"The {finding.kind} appears where the jaxlib switches, at {last.label}."
    else:
        title = last.name if last.release else subject
        headline = f"Greatest {finding.kind} found: {last.commit[:8]} <{title}>"
    lines = [headline, change]
    if old_jaxlib != new_jaxlib:
        lines.append(
            f"The jaxlib goes from {old_jaxlib} to {new_jaxlib} here, and may be the cause."
        )
    return "\n".join(lines)


def print_gate_report(report: GateReport, only_changed: bool) -> None:
    """What matters most comes last, next to the verdict and the prompt."""
    order = (*(() if only_changed else QUIET_KINDS), *LISTED_KINDS, "improvement", *FAILING)
    print_table(HEADINGS, [row(f) for kind in order for f in of_kind(report.findings, kind)])
    print()
    for note in report.notes:
        print(f"Note: {note}")
    print(f"{headline(report)}{f': {report.error}' if report.error else '.'}")


def print_steps(steps: Sequence[JudgedStep]) -> None:
    """Steps that a second, paired measurement did not bear out are counted, not shown."""
    rows = []
    for judged in steps:
        if judged.evidence == "refuted":
            continue
        step, check, evidence = judged.step, judged.confirmation, judged.evidence
        change = format_change(check) if check else format_ratio(step.ratio)
        span = f"{step.before.label} -> {step.after.label}"
        shown = [format_value(value, judged.unit) for value in judged.values]
        rows.append(
            [
                span,
                "worse" if step.ratio > 1 else "better",
                step.benchmark,
                *shown,
                change,
                f"{evidence} on other hardware" if judged.other_hardware else evidence,
                judged.cause,
            ]
        )
    if rows:
        print_table(
            ("Between", "Change", "Benchmark", "Before", "After", "Ratio", "Evidence", "Cause"),
            rows,
        )
    else:
        print("No step between the measured revisions.")
    if any(judged.evidence == "not confirmed" for judged in steps):
        print("\nA step that is not confirmed may be noise. To check: jaxwatch confirm")
    if refuted := len(steps) - len(rows):
        print(f"\nLeft out: {refuted} apparent steps that alternating measurement did not confirm.")
