"""The gate's report as Markdown. Every text from the report stands in a code span or block."""

from collections.abc import Sequence

from jaxwatch.model import WORSE
from jaxwatch.report.gate_json import GateReport, Side
from jaxwatch.report.gate_words import (
    HEADINGS,
    HEADINGS_OF_COSTS,
    LISTED_KINDS,
    QUIET_KINDS,
    cost_rows,
    headline,
    row,
)
from jaxwatch.report.markdown import block, hlo_section, span, table_line
from jaxwatch.store.confirmations import ComparisonJson

MAX_BYTES = 65_000  # GitHub refuses a comment over 65,536, and the comment adds a marker.
_ROOM_FOR_FRAMES = 2_000
_MAX_HLO_CHANGES = 5
_TEXT_COLUMNS = (HEADINGS.index("Benchmark"), HEADINGS.index("Phase"), HEADINGS.index("Reason"))


def render(report: GateReport) -> str:
    top = [f"## {headline(report)}", f"{_side(report.base)} against {_side(report.head)}"]
    top += [block(report.error)] if report.error else []
    top += [f"Note: {span(note)}" for note in report.notes[:5]]
    bottom = ["To reproduce:", block(report.command, "sh")]
    page = _Page(MAX_BYTES - _ROOM_FOR_FRAMES - _size("\n\n".join(top + bottom)))

    changed, improved = report.of_kind(*WORSE), report.of_kind("improvement")
    body = [
        page.section("### Regressions", _table(changed)),
        page.section("### Where the cost went", _costs(report)),
        page.section("### Improvements", _table(improved)),
        page.section("### Also listed", _table(report.of_kind(*LISTED_KINDS))),
    ]
    cases = [
        case for case in dict.fromkeys(f.case for f in changed + improved) if case in report.hlo
    ]
    shown = [hlo_section(case, report.hlo[case]) for case in cases[:_MAX_HLO_CHANGES]]
    body.append(page.section("### What changed in the HLO", shown))
    quiet = report.of_kind(*QUIET_KINDS)
    if folded := page.section(
        f"<details><summary>{len(quiet)} without a change</summary>", _table(quiet)
    ):
        body.append(f"{folded}\n\n</details>")
    return "\n\n".join(filter(None, top + body + bottom)) + "\n"


class _Page:
    """Hands out the room in order of importance."""

    def __init__(self, room: int) -> None:
        self._room = room

    def section(self, title: str, items: Sequence[str]) -> str:
        if not items:
            return ""
        kept: list[str] = []
        for item in items:
            if _size(item) >= self._room:
                kept.append(f"\n{len(items) - len(kept)} more in report.json.")
                break
            kept.append(item)
            self._room -= _size(item) + 1
        return f"{title}\n\n" + "\n".join(kept)


def _table(findings: Sequence[ComparisonJson]) -> list[str]:
    rows = [
        [span(cell) if index in _TEXT_COLUMNS else cell for index, cell in enumerate(row(finding))]
        for finding in findings
    ]
    if not rows:
        return []
    used = [index for index in range(len(HEADINGS)) if any(cells[index] for cells in rows)]
    head, rule, first, *rest = (
        table_line(cells[index] for index in used)
        for cells in [HEADINGS, ["---"] * len(HEADINGS), *rows]
    )
    return [f"{head}\n{rule}\n{first}", *rest]


def _costs(report: GateReport) -> list[str]:
    lines = [table_line(map(span, cells)) for cells in cost_rows(report)]
    top = f"{table_line(HEADINGS_OF_COSTS)}\n{table_line(['---'] * len(HEADINGS_OF_COSTS))}"
    return lines and [f"{top}\n{lines[0]}", *lines[1:]]


def _side(side: Side) -> str:
    details = [side.commit[:8]] if side.commit else []
    details += [
        f"{name} {side.packages[name]}" for name in ("jax", "jaxlib") if name in side.packages
    ]
    return span(side.name) + (f" ({span(', '.join(details))})" if details else "")


def _size(text: str) -> int:
    return len(text.encode())
