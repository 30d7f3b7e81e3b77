"""The record's regressions, one for each revision and cause: as JSON, a table or an issue."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jaxwatch.analysis.levels import Disagreement
from jaxwatch.analysis.regressions import RegressionGroup
from jaxwatch.model import Comparison, Explanation, Regression
from jaxwatch.report.markdown import span, table_line, verbatim
from jaxwatch.report.numbers import format_change, format_ratio, format_value
from jaxwatch.report.site import links
from jaxwatch.report.terminal import print_table
from jaxwatch.store.timelines import Timeline

Json = dict[str, Any]
_MOST_CASES_IN_AN_ISSUE = 30


@dataclass(frozen=True)
class Listed:
    """A regression, and the history that it is in."""

    timeline: Timeline
    group: RegressionGroup

    @property
    def worst(self) -> Regression:
        return self.group.worst

    @property
    def identity(self) -> tuple[str, str]:
        """Its place and its cause. Creep goes by its start, since its end moves on."""
        start, first = self.worst.start, self.timeline.results[0]
        at = f"creep-{start.base.commit}" if self.worst.shape == "creep" else start.head.commit
        return f"{first.backend}/{first.architecture}/{at}", start.cause.layer

    def when(self, word: str) -> str:
        """The word and its revision, unless it may have come with an earlier one."""
        start = self.worst.start
        if self.timeline.is_pinned(start):
            return f"{word} {start.head.label}"
        return f"between {start.base.label} and {start.head.label}"

    @property
    def command(self) -> str:
        """What reproduces it, as it is now."""
        found, backend = self.worst.left or self.worst.start, self.timeline.backend
        settings = links.tier_setting(found.series) + f"JAXWATCH_BACKEND={backend} " * (
            backend != "cpu"
        )
        ends = f"{found.base.revision.name} {found.head.revision.name}"
        return f"{settings}asv continuous {ends} {links.bench_option(found.series)}"


def listed(timelines: Sequence[Timeline], with_fixed: bool) -> list[Listed]:
    return [
        Listed(timeline, group)
        for timeline in timelines
        for group in timeline.regressions()
        if with_fixed or group.worst.status == "open"
    ]


def as_json(regressions: Sequence[Listed], timelines: Sequence[Timeline]) -> Json:
    return {
        "format": 1,
        "regressions": [
            _place(each.timeline)
            | _case(each.worst)
            | {"command": each.command, "cases": [_case(case) for case in each.group.cases]}
            | {"explanation": _explanation(each)}
            for each in regressions
        ],
        "disagreements": [
            _place(timeline)
            | {"benchmark": each.series.name, "base": each.base.label, "head": each.head.label}
            | {"ratios": {hardware: _finite(ratio) for hardware, ratio in each.ratios.items()}}
            for timeline in timelines
            for each in timeline.disagreements()
        ],
    }


def print_regressions(regressions: Sequence[Listed], timelines: Sequence[Timeline]) -> None:
    for timeline in timelines:
        own = [each.group for each in regressions if each.timeline is timeline]
        print(f"{', '.join(_place(timeline).values())}, up to {timeline.builds[-1].label}:")
        if own:
            headings = ("Since", "Cause", "Worst case", "Then", "Now", "Most removed in", "Series")
            rows = [(*_cells(timeline, each.worst), str(len(each.cases))) for each in own]
            print_table(headings, rows)
        else:
            print("No regression to list.")
        for each in timeline.disagreements():
            print(_describe(each))
        print()


def issue_for(regression: Listed) -> tuple[str, str]:
    """Its title, and its text in Markdown."""
    start, cases = regression.worst.start, regression.group.cases
    title = f"{format_ratio(start.ratio)} worse {regression.when('since')}: {start.series.name}"
    headings = ("Since", "Cause", "Benchmark", "Then", "Now", "Most removed in")
    shown = cases[:_MOST_CASES_IN_AN_ISSUE]
    rows = [[span(cell) for cell in _cells(regression.timeline, case)] for case in shown]
    culprit = next((case.start.cause.commit for case in cases if case.start.cause.commit), None)
    kept = regression.timeline.explanation_of(regression.group)
    paragraphs = [
        f"From {start.base.label} to {start.head.label}, {len(cases)} series got worse on "
        f"{span(', '.join(_place(regression.timeline).values()))}.",
        "\n".join(map(table_line, [headings, ["---"] * len(headings), *rows])),
        start.cause.evidence and f"Cause: {span(start.cause.evidence)}",
        culprit and f"In the merged branch, it comes with {span(culprit)}.",
        *(_explained(*kept) if kept else ()),
        verbatim(regression.command, "sh"),
    ]
    return title[:200], "\n\n".join(filter(None, paragraphs))


def state_of(regression: Regression) -> str:
    """What is left of it, or where it was over."""
    left, until = regression.left, regression.until.label
    if not left:
        return f"fixed by {until}"
    return f"{format_change(left)} in {until}" + ", without pairs" * (left.evidence == "none")


def _explained(change: Comparison, explanation: Explanation) -> Iterator[str]:
    """Paragraphs of Markdown."""
    if explanation.costs:
        share = explanation.accounts_for
        yield f"Where the cost of {span(change.series.name)} went" + (
            ":" if share is None else f", for {share:.0%} of the difference:"
        )
        rows = [
            [span(each.name), *(format_value(v, each.unit) for v in (each.before, each.after))]
            for each in explanation.costs
        ]
        headings = ("Place", change.base.label, change.head.label)
        yield "\n".join(map(table_line, [headings, ["---"] * len(headings), *rows]))
    yield span(explanation.caveat)
    for workaround in explanation.workarounds:
        drawbacks = "".join(f" Drawback: {span(words)}" for words in workaround.drawbacks)
        yield f"This setting removes {workaround.recovered:.0%} of the rise.{drawbacks}"
        yield verbatim(links.exports(workaround.env), "sh")
    if explanation.tried and not explanation.workarounds:
        yield f"None of {explanation.tried} settings helped."
    if explanation.pin:
        yield f"To avoid it, require {span(explanation.pin)}."
    yield from map(span, explanation.hints)


def _cells(timeline: Timeline, regression: Regression) -> tuple[str, ...]:
    start, mended, is_creep = regression.start, regression.mended, regression.shape == "creep"
    ends = f"{start.base.label} to {start.head.label}" + ", creep" * is_creep
    return (
        start.head.label if timeline.is_pinned(start) else ends,
        start.cause.name,
        start.series.name,
        format_ratio(start.ratio),
        state_of(regression),
        mended.head.label if mended else "",
    )


def _describe(found: Disagreement) -> str:
    ratios = ", and ".join(f"{format_ratio(r)} on {name}" for name, r in found.ratios.items())
    span = f"from {found.base.label} to {found.head.label}"
    return f"Hardware disagrees on {found.series.name}, {span}: {ratios}."


def _place(timeline: Timeline) -> dict[str, str]:
    place = links.place_of(timeline)
    if "machine" not in place:
        del place["environment"]
    return place | {"backend": timeline.backend}


def _explanation(regression: Listed) -> Json | None:
    if not (kept := regression.timeline.explanation_of(regression.group)):
        return None
    change, explanation = kept
    return {"benchmark": change.series.name} | dataclasses.asdict(explanation)


def _case(regression: Regression) -> Json:
    start = regression.start
    return {
        "benchmark": start.series.name,
        "metric": start.metric.name,
        "unit": start.series.unit,
        "status": regression.status,
        "shape": regression.shape,
        "until": regression.until.label,
        "cause": start.cause.layer,
        "library": start.cause.library,
        "cause_evidence": start.cause.evidence,
        "commit": start.cause.commit,
        "start": _comparison(start),
        "left": regression.left and _comparison(regression.left),
        "mended": regression.mended and _comparison(regression.mended),
    }


def _comparison(found: Comparison) -> Json:
    return {
        "base": found.base.label,
        "head": found.head.label,
        "verdict": found.verdict,
        "evidence": found.evidence,
        "before": found.before,
        "after": found.after,
        "ratio": _finite(found.ratio),
        "interval": found.interval,
    }


def _finite(ratio: float | None) -> float | None:
    """JSON has no infinity, which is the ratio of growth from 0."""
    return ratio if ratio is not None and math.isfinite(ratio) else None
