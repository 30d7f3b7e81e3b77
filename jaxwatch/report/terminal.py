"""Results as text for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxwatch.analysis.steps import best_of, evidence_for
from jaxwatch.model import WORSE, Comparison, Line
from jaxwatch.report.gate_json import GateReport
from jaxwatch.report.gate_words import HEADINGS, LISTED_KINDS, QUIET_KINDS, headline, row
from jaxwatch.report.numbers import format_change, format_value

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


def describe_found(found: Comparison, is_confirmed: bool, subject: str) -> str:
    """The answer of `asv find`. `subject` is that of the head's commit."""
    before, after = (format_value(value, found.series.unit) for value in found.values)
    change = f"{found.series.name}: {before} -> {after}, {format_change(found)}"
    if not is_confirmed:
        return (
            f"No single commit is confirmed as the cause.\n{change} over the whole range.\n"
            "It may have crept in over several commits."
        )
    last, old_jaxlib, new_jaxlib = found.head.revision, found.base.jaxlib, found.head.jaxlib
    if found.suspects:
        suspects = ", ".join(found.suspects)
        headline = f"The {found.verdict} is in one of {suspects}. All but the last do not run."
    elif old_jaxlib != new_jaxlib and last.line is Line.UPSTREAM:
        headline = f"The {found.verdict} appears where the jaxlib switches, at {last.label}."
    else:
        title = last.name if last.release else subject
        headline = f"Greatest {found.verdict} found: {last.commit[:8]} <{title}>"
    lines = [headline, change]
    if old_jaxlib != new_jaxlib:
        lines.append(
            f"The jaxlib goes from {old_jaxlib} to {new_jaxlib} here, and may be the cause."
        )
    return "\n".join(lines)


def print_gate_report(report: GateReport, only_changed: bool) -> None:
    """Prints it with what matters most last, next to the verdict and the prompt."""
    order = (*(() if only_changed else QUIET_KINDS), *LISTED_KINDS, "improvement", *WORSE)
    print_table(HEADINGS, [row(f) for kind in order for f in report.of_kind(kind)])
    print()
    for note in report.notes:
        print(f"Note: {note}")
    print(f"{headline(report)}{f': {report.error}' if report.error else '.'}")


def print_steps(steps: Sequence[Comparison]) -> None:
    """Prints stored steps. Those that pairs did not bear out are counted, not shown."""
    rows = []
    for step in steps:
        if (evidence := evidence_for(step)) == "refuted":
            continue
        best = best_of(step)
        rows.append(
            [
                f"{step.base.label} -> {step.head.label}",
                "worse" if step.verdict == "regression" else "better",
                step.series.name,
                *(format_value(value, step.series.unit) for value in best.values),
                format_change(best),
                f"{evidence} on other hardware" if best.other_hardware else evidence,
                step.cause.layer,
            ]
        )
    if rows:
        print_table(
            ("Between", "Change", "Benchmark", "Before", "After", "Ratio", "Evidence", "Cause"),
            rows,
        )
    else:
        print("No step between the measured revisions.")
    if any(evidence_for(step) == "not confirmed" for step in steps):
        print("\nA step that is not confirmed may be noise. To check: jaxwatch confirm")
    if refuted := len(steps) - len(rows):
        print(f"\nLeft out: {refuted} apparent steps that alternating measurement did not confirm.")
