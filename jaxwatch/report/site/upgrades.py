"""Writes the conclusion on each move as the site's JSON, so that a page only has to show it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from jaxwatch.analysis.conclusion import Conclusion, Finding, Harm
from jaxwatch.analysis.grouping import place_in_list
from jaxwatch.metrics import RUN_TIME
from jaxwatch.model import Comparison, Line
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.left_out import LeftOut
from jaxwatch.report.site.moves import Ends, Move, Parts, backwards

Json = dict[str, Any]


class Conclusions:
    """The conclusions on a timeline's moves."""

    def __init__(self, layout: Layout, moves: Mapping[Ends, Parts], left_out: LeftOut) -> None:
        self._layout, self._moves, self._left_out = layout, moves, left_out

    def on_neighbours(self) -> list[Json | None]:
        """Return for each revision the conclusion on the move to it from the one before."""
        arrivals = [(at - 1, at) for at in range(1, len(self._layout.position))]
        return [None, *(self._on_upgrade(Move.of(self._moves[ends]), ends) for ends in arrivals)]

    def upgrade_tables(self) -> Iterator[str]:
        """Yield the upgrade check's JSON for each release: a table for each earlier one."""
        if self._layout.timeline.line is Line.RELEASES:  # There are too many pairs of commits.
            for high in range(len(self._layout.position)):
                tables = [self._table((low, high)) for low in range(high)]
                yield json.dumps(tables, separators=(",", ":"))

    def _table(self, ends: Ends) -> Json:
        """Return each series' answer, and the conclusions in both directions.

        Those are on all benchmarks, under the name "", and on each kind of program. The answers
        that differ are in order of harm, which is the same order for the downgrade.
        """
        parts = self._moves[ends]
        whole = Move.of(parts)
        answers = [self._answer(each) for each in sorted(whole.differences, key=place_in_list)]
        steady = [[row, "unchanged", why, _short(ratio)] for row, why, ratio in whole.steady]
        back = {kind: move.reversed() for kind, move in parts.items()}
        up = {kind: self._on_upgrade(move, ends) for kind, move in {"": whole, **parts}.items()}
        line = self._layout.timeline.line
        down = {
            kind: self._findings(move.conclusion(line), is_downgrade=True)
            for kind, move in {"": Move.of(back), **back}.items()
            if move.differences  # Or else it is that of the upgrade.
        }
        return {"answers": answers[::-1] + steady, "up": up, "down": down}

    def _on_upgrade(self, move: Move, ends: Ends) -> Json:
        """Return what a verdict's box shows. How much was compared holds for the downgrade too."""
        conclusion, name_of = move.conclusion(self._layout.timeline.line), self._layout.benchmark_of
        compared = move.steady_benchmarks | {name_of(each.series) for each in conclusion.changes}
        coverage = self._left_out.data(conclusion.not_compared, ends, compared)
        return self._findings(conclusion) | {"compared": len(compared)} | coverage

    def _findings(self, conclusion: Conclusion, is_downgrade: bool = False) -> Json:
        """Return the verdict and what moves. The counts are of benchmarks, and of felt changes."""
        felt = [each for each in conclusion.findings if each.harm > Harm.INDICATOR]
        changes = [_most_harmful(each) for each in felt or conclusion.findings]
        sides = [[c for c in changes if c.direction == side] for side in ("worse", "better")]
        name_of = self._layout.benchmark_of
        return {
            "verdict": conclusion.verdict,
            "moved": [len({name_of(c.series) for c in side}) if felt else 0 for side in sides],
            "costs": self._costs(changes if felt else []),
            "leads": [self._lead(side[0], is_downgrade) for side in sides if side],
        }

    def _costs(self, changes: list[Comparison]) -> Json:
        """Return for each cost and direction how many benchmarks move, and the largest ratio."""
        moved: dict[str, dict[str, list[Comparison]]] = defaultdict(lambda: defaultdict(list))
        for each in (each for each in changes if each.is_step):
            cost = "memory" if each.series.unit == "bytes" else "first"
            moved["warm" if each.metric is RUN_TIME else cost][str(each.direction)].append(each)
        name_of = self._layout.benchmark_of
        return {
            cost: {
                side: [len({name_of(c.series) for c in own}), _short(own[0].ratio)]
                for side, own in sides.items()
            }
            for cost, sides in moved.items()
        }

    def _lead(self, found: Comparison, is_downgrade: bool) -> list[Any]:
        """Return an answer with its two values, for a page that has not loaded them all."""
        upgrade = backwards(found) if is_downgrade else found
        answer = self._answer(upgrade)
        if found.ratio is None:
            return answer
        return answer + [self._layout.level(answer[0], b) for b in (upgrade.base, upgrade.head)]

    def _answer(self, found: Comparison) -> list[Any]:
        """Return one series' answer as a short list, since there are hundreds of thousands."""
        row, relevance = self._layout.row_of(found.series), place_in_list(found)[0]
        step = self._main_step(row, found)
        return [row, found.verdict, found.evidence, _short(found.ratio), int(relevance), step]

    def _main_step(self, row: int, found: Comparison) -> int | None:
        """Return the number of the largest change in between that goes that way and still holds."""
        if not found.is_step:
            return None
        layout, candidates = self._layout, []
        low, high = layout.at(found.base), layout.at(found.head)
        for change in layout.steps_of(row):
            step, case = change.found, change.case
            if step.verdict != found.verdict or not low < layout.at(step.head) <= high:
                continue
            if not (case and not case.is_open and layout.last_with(case) < high):
                candidates.append(change)
        return max(candidates, key=lambda change: change.found.size).number if candidates else None


def _most_harmful(finding: Finding) -> Comparison:
    """Return the series by which a finding is ranked, since a list must show that one's ratio."""
    return max(finding.lead, *finding.alike, key=place_in_list) if finding.alike else finding.lead


def _short(ratio: float | None) -> float | None:
    return None if ratio is None else float(f"{ratio:.7g}")
