"""What a move between two revisions does: to each series, and in all."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxwatch.analysis.avoid import Tally
from jaxwatch.analysis.judging import judge
from jaxwatch.metrics import ratio_of
from jaxwatch.model import Comparison, Reading, Verdict
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.links import tier_setting
from jaxwatch.store.timelines import Row

_OPPOSITES: dict[Verdict, Verdict] = {"regression": "improvement", "improvement": "regression"}


def tally_data(tally: Tally) -> dict[str, Any]:
    return dataclasses.asdict(tally) | {"advice": tally.advice}


def backwards(found: Comparison) -> Comparison:
    """What a downgrade makes of an answer with a ratio."""
    assert found.ratio is not None
    verdict = _OPPOSITES.get(found.verdict, found.verdict)
    ratio = ratio_of(found.ratio, 1.0)
    return Comparison(found.series, found.head, found.base, verdict, ratio=ratio)


def expected_at(layout: Layout) -> list[int]:
    """For each revision, its series of the default tier: what a move from it should compare."""
    counts = [0] * len(layout.position)
    for versions in layout.versions:
        if not tier_setting(versions[0][1].series):
            for at in {layout.at(build) for _, row in versions for build in row.levels.points}:
                counts[at] += 1
    return counts


def readings_around_gaps(layout: Layout, row: Row) -> dict[int, Reading]:
    """By position, in order. Empty for a row that never failed and was never skipped."""
    gaps = {c: each for c, each in row.gaps().items() if c not in layout.install_failures}
    if not gaps:
        return {}
    valued = zip(row.levels.points, row.levels.values.tolist(), strict=True)
    readings = [*gaps.values(), *itertools.starmap(Reading, valued)]
    return dict(sorted((layout.at(each.build), each) for each in readings))


def breaks(layout: Layout) -> Iterator[tuple[int, Comparison]]:
    """With its row's number, each place where a series stops or starts to give a value."""
    for versions in layout.versions:
        told: set[int] = set()  # A newer version's account of a revision is the one to give.
        for number, row in versions:
            readings = readings_around_gaps(layout, row)
            for (_, old), (at, new) in itertools.pairwise(readings.items()):
                if at not in told and (old.value is None) != (new.value is None):
                    yield number, judge(row.series, old, new)
            if len(versions) > 1:
                told.update((list(readings) or [*map(layout.at, row.levels.points)])[1:])


def tallies_of_neighbours(layout: Layout, broken: Sequence[Comparison]) -> list[Tally]:
    """For each revision, the move to it from the one before."""
    tallies = [Tally(expected) for expected in [0, *expected_at(layout)[:-1]]]
    for versions in layout.versions:
        compared: dict[int, bool] = {}  # By position, whether that rests on more than plain values.
        for _, row in versions:
            levels = row.levels
            places = np.array([layout.at(build) for build in levels.points], int)
            is_joined = levels.parts[1:] == levels.parts[:-1]
            has_ratio = is_joined | (levels.is_on_scale[1:] & levels.is_on_scale[:-1])
            if row.series.metric.is_exact:
                has_ratio = is_joined
            chosen = has_ratio & (np.diff(places) == 1)
            for at, joined in zip(places[1:][chosen].tolist(), is_joined[chosen], strict=True):
                compared[at] = compared.get(at) or bool(joined)
        for at, is_paired in compared.items():
            tallies[at].compared += 1
            tallies[at].unpaired += not is_paired
    steps = (
        change.found
        for change in layout.changes
        if not change.is_replaced and not (change.regression and change.regression.shape == "creep")
    )
    for found in itertools.chain(steps, broken):
        at = layout.at(found.head)
        if layout.at(found.base) == at - 1:
            tallies[at].add(found)
        else:
            tallies[at].add_from_further_back(found)
    return tallies
