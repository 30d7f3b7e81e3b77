"""A timeline's changes and regressions, with what to do about them, as the site's JSON."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from packaging.version import Version

from jaxwatch.analysis.avoid import pin_for, worth_avoiding
from jaxwatch.analysis.regressions import RegressionGroup
from jaxwatch.model import Comparison, Regression
from jaxwatch.report.site.about import About
from jaxwatch.report.site.layout import Change, Layout
from jaxwatch.report.site.links import exports
from jaxwatch.report.site.moves import breaks, tallies_of_neighbours, tally_data

Json = dict[str, Any]


def findings(layout: Layout, about: About) -> Json:
    groups, broken = layout.timeline.regressions(), list(breaks(layout))
    avoided = worth_avoiding(case for group in groups for case in group.cases)
    avoided.sort(key=lambda each: -layout.at(each.start.head))
    tallies = tallies_of_neighbours(layout, [found for _, found in broken])
    return {
        "changes": [_change(layout, change, about) for change in layout.changes],
        "regressions": [_group(layout, group) for group in groups],
        "avoid": [layout.number_of(each.start) for each in avoided],
        "breaks": list(_breaks(layout, broken)),
        "tallies": list(map(tally_data, tallies)),
        "disagreements": [
            {"row": index, "from": layout.at(each.base), "to": layout.at(each.head)}
            | {"ratios": each.ratios}
            for index, row in enumerate(layout.rows)
            for each in row.levels.disagreements()
        ],
    }


def _breaks(layout: Layout, broken: Sequence[tuple[int, Comparison]]) -> Iterator[Json]:
    """Each lasts until the next one of its row."""
    for (row, found), later in itertools.zip_longest(broken, broken[1:]):
        until = layout.at(later[1].head) if later and later[0] == row else None
        words = {"verdict": found.verdict, "reason": found.reason}
        yield {"row": row, "until": until} | words | _ends(layout, found)


def _group(layout: Layout, group: RegressionGroup) -> Json:
    data: Json = {"cases": [layout.number_of(case.start) for case in group.cases]}
    if kept := layout.timeline.explanation_of(group):
        change, explanation = kept
        data["explanation"] = dataclasses.asdict(explanation) | {
            "of": layout.number_of(change),
            "workarounds": [
                dataclasses.asdict(each) | {"exports": exports(each.env)}
                for each in explanation.workarounds
            ],
        }
    return data


def _change(layout: Layout, change: Change, about: About) -> Json:
    row, found, regression = layout.rows[change.row], change.found, change.regression
    cause = found.cause
    is_own = cause.layer == "library" and not cause.library
    data = _comparison(layout, change.row, found) | {
        "row": change.row,
        "phase": layout.timeline.phase_of(found, row),
        "isReplaced": change.is_replaced,
        "shape": regression.shape if regression else "step",
        "cause": (about.library or "this repository") if is_own else cause.name,
        "blame": cause.evidence,
    }
    if cause.commit or cause.nightly:
        data |= {"culprit": cause.commit, "title": cause.commit_title, "nightly": cause.nightly}
    if not regression:
        return data
    left = regression.left
    return data | {
        "status": regression.status,
        "until": layout.at(regression.until),
        "left": left and _comparison(layout, change.row, left),
        "mends": [layout.number_of(step) for step in row.history.mends(regression)],
        "pin": _pin(regression, about.releases),
    }


def _pin(regression: Regression, releases: Sequence[Version]) -> str | None:
    """A release between the good ones that was not measured counts as bad."""
    good, until = regression.start.base.revision.release, regression.until.revision.release
    first = regression.start.head.revision.release
    if not (good and first and until) or regression.shape == "creep":
        return None
    bad = sorted({first, *(each for each in releases if good < each < until)})
    return pin_for(bad, good, until if regression.status == "fixed" else None)


def _ends(layout: Layout, found: Comparison) -> Json:
    return {"from": layout.at(found.base), "to": layout.at(found.head)}


def _comparison(layout: Layout, row: int, found: Comparison) -> Json:
    """Its values are the revisions' levels, so that each has the same one on every page."""
    return _ends(layout, found) | {
        "verdict": found.verdict,
        "evidence": found.evidence,
        "values": [layout.level(row, found.base), layout.level(row, found.head)],
        "ratio": found.ratio,
        "interval": found.interval and [float(f"{end:.5g}") for end in found.interval],
        "pairs": found.pairs,
        "hardware": found.hardware,
    }
