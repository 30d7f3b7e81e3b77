"""The record's answer for every two releases, so that the upgrade check only has to show it."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jaxwatch.analysis.avoid import Tally
from jaxwatch.analysis.judging import judge
from jaxwatch.model import Comparison, Line
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.moves import backwards, expected_at, readings_around_gaps, tally_data
from jaxwatch.store.timelines import Row

Ends = tuple[int, int]  # The positions of an earlier release and a later one.


@dataclass
class _Table:
    """Of two releases. Its entries are JSON already, which takes far less memory."""

    up: Tally
    down: Tally
    answers: list[str] = field(default_factory=list)
    breaks: list[tuple[int, str, str]] = field(default_factory=list)  # A row, and both verdicts.

    def text(self) -> str:
        rest = {"up": tally_data(self.up), "down": tally_data(self.down), "breaks": self.breaks}
        return f'{{"answers":[{",".join(self.answers)}],{json.dumps(rest)[1:]}'


def upgrade_tables(layout: Layout) -> Iterator[str]:
    """JSON for each release: a table for each earlier one."""
    if layout.timeline.line is not Line.RELEASES:  # There are too many pairs of commits.
        return
    expected = expected_at(layout)
    tables = {
        (low, high): _Table(Tally(expected[low]), Tally(expected[high]))
        for low, high in itertools.combinations(range(len(expected)), 2)
    }
    for versions in layout.versions:
        answers = _answers(layout, versions)
        for ends, (number, found) in answers.items():
            if found.ratio is not None:
                _add_answer(tables[ends], number, found, _main_step(layout, number, found))
        for ends, number, up, down in _breaks(layout, versions):
            if ends not in answers:
                answers[ends] = number, up
                tables[ends].breaks.append((number, up.verdict, down.verdict))
                tables[ends].up.add(up)
                tables[ends].down.add(down)
    for high in range(len(expected)):
        yield f"[{','.join(tables.pop((low, high)).text() for low in range(high))}]"


def _answers(
    layout: Layout, versions: Sequence[tuple[int, Row]]
) -> dict[Ends, tuple[int, Comparison]]:
    """Of a series' versions, the newest that has compared the two."""
    answers: dict[Ends, tuple[int, Comparison]] = {}
    for number, row in versions:
        places = [layout.at(build) for build in row.levels.points]
        for low, high in itertools.combinations(range(len(places)), 2):
            known = answers.get(ends := (places[low], places[high]))
            if not known or known[1].evidence == "none":
                found = row.levels.between(low, high)
                if not known or found.evidence != "none" or known[1].ratio is None:
                    answers[ends] = number, found
    return answers


def _breaks(
    layout: Layout, versions: Sequence[tuple[int, Row]]
) -> Iterator[tuple[Ends, int, Comparison, Comparison]]:
    """Where it has a value on one side only: the verdicts on an upgrade and on a downgrade."""
    for number, row in versions:
        readings = readings_around_gaps(layout, row).items()
        for (low, old), (high, new) in itertools.combinations(readings, 2):
            if (old.value is None) != (new.value is None):
                yield (low, high), number, judge(row.series, old, new), judge(row.series, new, old)


def _main_step(layout: Layout, row: int, found: Comparison) -> int | None:
    """The number of the largest change between the two that goes the same way, and still holds."""
    if not found.is_step:
        return None
    low, high = layout.at(found.base), layout.at(found.head)
    candidates = []
    for change in layout.changes_by_row[row]:
        step, regression = change.found, change.regression
        is_over = (
            regression and regression.status == "fixed" and layout.at(regression.until) <= high
        )
        is_between = low < layout.at(step.head) <= high
        if is_between and step.verdict == found.verdict and not (is_over or change.is_replaced):
            candidates.append(change)
    return max(candidates, key=lambda change: change.found.size).number if candidates else None


def _add_answer(table: _Table, row: int, found: Comparison, step: int | None) -> None:
    assert found.ratio is not None
    evidence = found.evidence
    for tally in (table.up, table.down):
        tally.compared += 1
        tally.unpaired += evidence == "none"
    if found.verdict != "unchanged":
        table.up.add(found)
        table.down.add(backwards(found))
    ratio = f"{found.ratio:.7g}" if math.isfinite(found.ratio) else "Infinity"
    because = "" if step is None else f",{step}"
    table.answers.append(f'[{row},"{found.verdict}","{evidence}",{ratio}{because}]')
