"""Results as text for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxwatch.model import WORSE, Comparison, Line
from jaxwatch.report.gate_json import GateReport
from jaxwatch.report.gate_words import (
    HEADINGS,
    HEADINGS_OF_COSTS,
    LISTED_KINDS,
    QUIET_KINDS,
    cost_rows,
    headline,
    row,
)
from jaxwatch.report.numbers import format_change, format_step, format_value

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
    change = f"{found.series.name}: {format_step(found)}"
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
    if report.costs:
        print_table(HEADINGS_OF_COSTS, cost_rows(report))
        print()
    for note in report.notes:
        print(f"Note: {note}")
    print(f"{headline(report)}{f': {report.error}' if report.error else '.'}")


def print_differences(differences: Sequence[Comparison]) -> None:
    """Prints the record's steps, and what may be one."""
    rows = [
        [
            f"{each.base.label} -> {each.head.label}",
            "worse" if each.values[1] > each.values[0] else "better",
            each.series.name,
            *(format_value(value, each.series.unit) for value in each.values),
            format_change(each),
            "exact" if each.metric.is_exact else "confirmed" if each.is_step else "not confirmed",
            each.cause.name,
        ]
        for each in differences
    ]
    if rows:
        print_table(
            ("Between", "Change", "Benchmark", "Before", "After", "Ratio", "Evidence", "Cause"),
            rows,
        )
    else:
        print("No step between the measured revisions.")
    if any(each.evidence == "none" for each in differences):
        print("\nA step that is not confirmed may be noise. To check: jaxwatch confirm")
