"""Writes a timeline's changes and regressions, with what to do about them, as the site's JSON."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from jaxwatch.analysis.avoid import worth_avoiding
from jaxwatch.analysis.conclusion import Harm, harm_of, rank_of
from jaxwatch.analysis.regressions import RegressionGroup, rank_now
from jaxwatch.model import Comparison
from jaxwatch.report.explanation_words import Advice, cost_row, on_costs, on_releases, on_settings
from jaxwatch.report.regressions import explanation_of, fix_and_pin, is_indicator, newest_for
from jaxwatch.report.site.about import About
from jaxwatch.report.site.layout import Change, Layout
from jaxwatch.report.site.moves import breaks

Json = dict[str, Any]


def findings(layout: Layout, about: About) -> Json:
    """Return all that changed along a timeline. The regressions are in order of harm."""
    groups = layout.timeline.regressions()
    avoided = worth_avoiding(case for group in groups for case in group.cases)
    avoided.sort(key=lambda each: -layout.at(each.start.head))
    return {
        "changes": _changes(layout, about),
        "regressions": [_group(layout, group, about) for group in groups],
        "avoid": [layout.number_of(each.start) for each in avoided],
        "breaks": list(_breaks(layout)),
        "disagreements": [
            {"row": index, "from": layout.at(each.base), "to": layout.at(each.head)}
            | {"ratios": each.ratios}
            for index, row in enumerate(layout.rows)
            for each in row.levels.disagreements()
        ],
    }


def comparison_data(layout: Layout, row: int, found: Comparison) -> Json:
    """Return a comparison as every page takes it.

    Its values are the revisions' fitted levels, so that each has the same one on every page.
    """
    data = {"row": row, "from": layout.at(found.base), "to": layout.at(found.head)}
    if (found.before is None) != (found.after is None):  # It runs on one side only.
        return data | {"verdict": found.verdict, "reason": found.reason}
    return data | {
        "verdict": found.verdict,
        "evidence": found.evidence,
        "values": [layout.level(row, found.base), layout.level(row, found.head)],
        "ratio": found.ratio,
        "interval": found.interval and [float(f"{end:.5g}") for end in found.interval],
        "pairs": found.pairs,
        "hardware": found.hardware,
    }


def _breaks(layout: Layout) -> Iterator[Json]:
    """Yield where a series stops or starts to run. Each lasts until the next one of its row."""
    broken = list(breaks(layout))
    for (row, found), later in itertools.zip_longest(broken, broken[1:]):
        until = layout.at(later[1].head) if later and later[0] == row else None
        yield comparison_data(layout, row, found) | {"until": until}


def _changes(layout: Layout, about: About) -> list[Json]:
    """Return every change, with its places in the order of harm, by which the pages sort.

    `rank` goes by the change as it came, and a regression's `rankNow` by what is left of it.
    """
    data = [_change(layout, change, about) for change in layout.changes]
    as_they_came = {c.number: rank_of(c.found, across_programs=True) for c in layout.changes}
    now = {c.number: rank_now(c.regression) for c in layout.changes if c.regression}
    for key, ranks in (("rank", as_they_came), ("rankNow", now)):
        for place, number in enumerate(sorted(ranks, key=ranks.__getitem__, reverse=True)):
            data[number][key] = place
    return data


def _change(layout: Layout, change: Change, about: About) -> Json:
    row, found, regression = layout.rows[change.row], change.found, change.regression
    cause = found.cause
    is_own = cause.layer == "library" and not cause.library
    data = comparison_data(layout, change.row, found) | {
        "phase": layout.timeline.phase_of(found, row),
        "isReplaced": change.is_replaced,
        "isIndicator": harm_of(found) is Harm.INDICATOR,
        "shape": regression.shape if regression else "step",
        "cause": (about.library or "this repository") if is_own else cause.name,
        "blame": cause.evidence,
    }
    if cause.commit or cause.nightly:
        data |= {"culprit": cause.commit, "title": cause.commit_title, "nightly": cause.nightly}
    if not regression:
        return data
    left, outlook = regression.left, fix_and_pin(layout.timeline, regression, about.releases)
    return data | {
        "status": regression.status,
        "until": layout.at(regression.until),
        "left": left and comparison_data(layout, change.row, left),
        "isIndicatorNow": is_indicator(regression),
        "mends": [layout.number_of(step) for step in row.history.mends(regression)],
        "pin": outlook.pin,
        "advice": _advice(on_releases(outlook)),
    }


def _group(layout: Layout, group: RegressionGroup, about: About) -> Json:
    data: Json = {"cases": [layout.number_of(case.start) for case in group.cases]}
    if kept := explanation_of(layout.timeline, group):
        change, told = kept
        data["explanation"] = {
            "of": layout.number_of(change),
            "costs": list(map(cost_row, told.costs)),
            "onCosts": on_costs(told),
            "advice": _advice(on_settings(told, newest_for(layout.timeline, about.releases))),
        }
    return data


def _advice(advice: Iterable[Advice]) -> list[tuple[str, ...]]:
    return [dataclasses.astuple(each) for each in advice]
