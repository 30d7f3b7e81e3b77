"""Writes a timeline's changes and regressions, with what to do about them, as the site's JSON."""

import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from jaxwatch.analysis.grouping import is_creep_without_cause, place_in_list, rank_now, remaining
from jaxwatch.analysis.levels import Disagreement
from jaxwatch.metrics import METRICS
from jaxwatch.model import Comparison
from jaxwatch.report.explanation_words import Advice, cost_row, on_costs
from jaxwatch.report.regressions.advice import Adviser, attempts_on, profile_of
from jaxwatch.report.regressions.listing import Case
from jaxwatch.report.regressions.two_lines import OnMain
from jaxwatch.report.site import links
from jaxwatch.report.site.about import About
from jaxwatch.report.site.layout import Change, Layout
from jaxwatch.report.site.moves import breaks

Json = dict[str, Any]
_SETTING = re.compile(r"\b[A-Z][A-Z_]+=('[^']*'|\S+)")
_METRIC_NAMES = re.compile(rf"(?<![\w.=-])({'|'.join(name for name in METRICS if '_' in name)})\b")


def findings(layout: Layout, about: About) -> Json:
    """Return all that changed along a timeline. The regressions are in order of harm."""
    adviser = Adviser(layout.timeline, about.releases)
    avoided = sorted(adviser.to_avoid, key=lambda each: -layout.at(each.start.head))
    return {
        "changes": _changes(layout, about, adviser),
        "regressions": [[layout.number_of(case.start) for case in e] for e in layout.entries],
        "avoid": [layout.number_of(each.start) for each in avoided],
        "breaks": list(_breaks(layout)),
        "disagreements": [
            {"row": index} | _disagreement(layout, each)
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


def _changes(layout: Layout, about: About, adviser: Adviser) -> list[Json]:
    """Return every change, with its places in the order of harm, by which the pages sort.

    `rank` goes by the change as it came, and a regression's `rankNow` by what is left of it.
    """
    data = [_change(layout, change, about, adviser) for change in layout.changes]
    as_they_came = {
        c.number: place_in_list(c.found, bool(c.case and is_creep_without_cause(c.case.regression)))
        for c in layout.changes
    }
    now = {c.number: rank_now(c.case.regression) for c in layout.changes if c.case}
    for suffix, ranks in (("", as_they_came), ("Now", now)):
        for place, number in enumerate(sorted(ranks, key=ranks.__getitem__, reverse=True)):
            data[number] |= {f"rank{suffix}": place, f"relevance{suffix}": ranks[number][-2]}
    return data


def _change(layout: Layout, change: Change, about: About, adviser: Adviser) -> Json:
    found, case, cause = change.found, change.case, change.found.cause
    is_own = cause.layer == "library" and not cause.library
    data = comparison_data(layout, change.row, found) | {
        "phase": layout.timeline.phase_of(found, layout.rows[change.row]),
        "isReplaced": change.is_replaced,
        "shape": "creep" if change.is_creep else case.regression.shape if case else "step",
        "cause": (about.library or "this repository") if is_own else cause.name,
        "blame": _in_words(cause.evidence),
    }
    if cause.commit or cause.nightly:
        data |= {"culprit": cause.commit, "title": cause.commit_title, "nightly": cause.nightly}
    return data | _fate(layout, change.row, case) | _advice(layout, case, adviser) if case else data


def _fate(layout: Layout, row: int, case: Case) -> Json:
    """Return what became of a regression, and what else the record knows of it."""
    regression, left = case.regression, case.regression.left
    return {
        "status": regression.status,
        "until": layout.at(regression.until),
        "lastWith": layout.last_with(case),
        "fixedByRelease": case.fixed_by_release and case.fixed_by_release.label,
        "left": left and comparison_data(layout, row, left),
        "hasShrunk": remaining(regression) is left,
        "mends": [layout.number_of(step) for step in case.row.history.mends(regression)],
        "onMain": case.on_main and _on_main(case.on_main),
        "disagreement": case.disagreement and _disagreement(layout, case.disagreement),
    }


def _advice(layout: Layout, case: Case, adviser: Adviser) -> Json:
    """Return what to install, and what was found on this very series."""
    pin, profile = adviser.pin(case), profile_of(case)
    return {
        "pin": pin and {"advice": _told(pin.advice), "at": pin.release and layout.at(pin.release)},
        "attempts": [
            {"on": layout.at(attempt.on), "advice": advice}
            for attempt in attempts_on(case)
            if (advice := list(map(_told, adviser.on_settings(attempt))))
        ],
        "worksOn": [
            label for a in attempts_on(case) for w in a.told.workarounds for label in w.works_on
        ],
        "profile": profile
        and {
            "costs": list(map(cost_row, profile.told.costs)),
            "words": _in_words(on_costs(profile.told)),
        },
    }


def _on_main(found: OnMain) -> Json:
    step = found.step
    time, subject = found.timeline.commits[step.head.commit]
    return {
        "base": step.base.label,
        "head": step.head.label,
        "commit": found.commit,
        "isMost": found.is_most,
        "date": f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}",
        "subject": subject,
        "ratio": step.ratio,
        "page": links.regression_page(found.timeline, step).removeprefix("index.html"),
    }


def _disagreement(layout: Layout, found: Disagreement) -> Json:
    return {"from": layout.at(found.base), "to": layout.at(found.head), "ratios": found.ratios}


def _told(advice: Advice) -> tuple[str, ...]:
    return _SETTING.sub(r"`\g<0>`", _in_words(advice.words)), advice.to_copy


def _in_words(text: str) -> str:
    """Replace the names by which commands know metrics, such as hlo_chars, with their titles."""

    def title(name: re.Match[str]) -> str:
        return METRICS[name[0]].title.lower() if name.start() else METRICS[name[0]].title

    return _METRIC_NAMES.sub(title, text)
