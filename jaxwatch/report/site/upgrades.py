"""Writes the conclusion on each move as the site's JSON, so that a page only has to show it."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxwatch.analysis.conclusion import WHY_NOT, Conclusion, Harm, NotCompared
from jaxwatch.model import Comparison, Line
from jaxwatch.report.regressions import NO_PAIRS
from jaxwatch.report.site.findings import comparison_data
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.moves import Ends, Move, backwards

Json = dict[str, Any]


def neighbours_conclusions(layout: Layout, moves: Mapping[Ends, Move]) -> list[Json | None]:
    """Return for each revision the conclusion on the move to it from the one before."""
    arrivals = (moves[at - 1, at] for at in range(1, len(layout.position)))
    line = layout.timeline.line
    return [None, *(_conclusion_data(layout, move.conclusion(line)) for move in arrivals)]


def upgrade_tables(layout: Layout, moves: Mapping[Ends, Move]) -> Iterator[str]:
    """Yield the upgrade check's JSON for each release: a table for each earlier one."""
    if layout.timeline.line is Line.RELEASES:  # There are too many pairs of commits.
        for high in range(len(layout.position)):
            yield f"[{','.join(_table(layout, moves[low, high]) for low in range(high))}]"


def _table(layout: Layout, move: Move) -> str:
    """Return the conclusions in both directions, and each series' answer on the upgrade.

    The findings come first, in order of harm, which is the same order for the downgrade. `felt`
    counts the answers before the first indicator.
    """
    up, down = (move.conclusion(Line.RELEASES, is_downgrade) for is_downgrade in (False, True))
    answers = []
    for found in (*up.changes, *(gap.of for gap in up.not_compared if gap.of)):
        row = layout.row_of(found.series)
        step = _main_step(layout, row, found)
        answers.append(_answer(row, found.verdict, found.evidence, found.ratio, step))
    answers += (_answer(row, "unchanged", evidence, ratio) for row, evidence, ratio in move.steady)
    rest = {
        "felt": sum(1 + len(each.alike) for each in up.findings if each.harm > Harm.INDICATOR),
        "up": _conclusion_data(layout, up),
        "down": _conclusion_data(layout, down),
    }
    return f'{{"answers":[{",".join(answers)}],{json.dumps(rest, separators=(",", ":"))[1:]}'


def _answer(
    row: int, verdict: str, evidence: str, ratio: float | None, step: int | None = None
) -> str:
    """Return one series' answer as a short list, since there are hundreds of thousands."""
    number = "null" if ratio is None else f"{ratio:.7g}" if math.isfinite(ratio) else "Infinity"
    return f'[{row},"{verdict}","{evidence}",{number}{"" if step is None else f",{step}"}]'


def _conclusion_data(layout: Layout, conclusion: Conclusion) -> Json:
    """Return what a verdict's box shows. Its leads are the first finding in each direction."""
    findings = conclusion.findings
    worse = [each for each in findings if each.is_worse]
    better = [each for each in findings if not each.is_worse]
    firsts = [id(own[0]) for own in (worse, better) if own]
    return {
        "verdict": conclusion.verdict,
        "compared": conclusion.compared,
        "worse": len(worse),
        "better": len(better),
        "leads": [
            _lead(layout, each.lead) | {"isIndicator": each.harm is Harm.INDICATOR}
            for each in findings
            if id(each) in firsts
        ],
        "notCompared": _by_reason(conclusion.not_compared),
    }


def _lead(layout: Layout, found: Comparison) -> Json:
    row = layout.row_of(found.series)
    upgrade = found if layout.at(found.base) < layout.at(found.head) else backwards(found)
    return comparison_data(layout, row, found) | {"step": _main_step(layout, row, upgrade)}


def _by_reason(gaps: Sequence[NotCompared]) -> list[Json]:
    """Count the series that have no verdict for each reason, and name the first."""
    names: dict[str, list[str]] = defaultdict(list)
    for gap in gaps:
        why = gap.why
        if gap.of:  # Its own words hold its ratio or its error, and would stand alone.
            lacks_pairs = gap.of.verdict == "unconfirmed" and gap.of.evidence == "none"
            why = NO_PAIRS if lacks_pairs else WHY_NOT[gap.of.verdict]
        names[why].append(gap.what)
    return [{"why": why, "count": len(own), "first": own[0]} for why, own in names.items()]


def _main_step(layout: Layout, row: int, found: Comparison) -> int | None:
    """Return the number of the largest change in between that goes the same way and still holds."""
    if not found.is_step:
        return None
    low, high = layout.at(found.base), layout.at(found.head)
    candidates = []
    for change in layout.changes_by_row[row]:
        step, regression = change.found, change.regression
        if step.verdict != found.verdict or not low < layout.at(step.head) <= high:
            continue
        is_over = (
            regression and regression.status == "fixed" and layout.at(regression.until) <= high
        )
        if not (is_over or change.is_replaced):
            candidates.append(change)
    return max(candidates, key=lambda change: change.found.size).number if candidates else None
