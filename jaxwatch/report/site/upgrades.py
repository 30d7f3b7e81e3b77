"""The record's answer for every two releases, so that the upgrade check only has to show it."""

import itertools
import json
from collections.abc import Iterator

from jaxwatch.model import Comparison, Line
from jaxwatch.report.site.data import in_drawing_order
from jaxwatch.store.timelines import Timeline


def upgrade_tables(timeline: Timeline) -> Iterator[str]:
    """JSON for each release: by earlier release, a row's number and its answer, for each series."""
    if timeline.line is not Line.RELEASES:  # There are too many pairs of commits.
        return
    position = {build.commit: index for index, build in enumerate(timeline.builds)}
    tables: list[list[list[str]]] = [[[] for _ in range(later)] for later in position.values()]
    rows = enumerate(in_drawing_order(timeline.rows))
    for _, versions in itertools.groupby(rows, lambda item: item[1].series.name):
        # Of a series' versions, the newest that has compared the two.
        answers: dict[tuple[int, int], tuple[int, Comparison]] = {}
        for number, row in versions:
            places = [position[build.commit] for build in row.levels.points]
            for low, high in itertools.combinations(range(len(places)), 2):
                known = answers.get(key := (places[low], places[high]))
                if not known or known[1].evidence == "none":
                    found = row.levels.between(low, high)
                    if not known or found.evidence != "none":
                        answers[key] = number, found
        for (earlier, later), (number, found) in answers.items():
            tables[later][earlier].append(_entry(number, found))
    for table in tables:
        yield "[" + ",".join(f"[{','.join(entries)}]" for entries in table) + "]"


def _entry(row: int, found: Comparison) -> str:
    figures = [] if found.ratio is None else [found.ratio, *(found.interval or ())]
    numbers = "".join(f",{figure:.5g}" for figure in figures).replace(
        "inf", json.dumps(float("inf"))
    )
    return f'[{row},"{found.verdict}","{found.evidence}"{numbers}]'
