"""The record's regressions, one for each revision and cause: as JSON, a table or an issue."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from packaging.version import Version

from jaxwatch.analysis.avoid import pin_for
from jaxwatch.analysis.conclusion import Conclusion, Harm, NotCompared, conclude, is_essential
from jaxwatch.analysis.levels import Disagreement
from jaxwatch.analysis.regressions import RegressionGroup, rank_now
from jaxwatch.model import Comparison, Explanation, Line, Regression
from jaxwatch.report.explanation_words import markdown_paragraphs, on_releases, on_settings
from jaxwatch.report.markdown import span, table_line, verbatim
from jaxwatch.report.numbers import format_change, format_ratio
from jaxwatch.report.site import links
from jaxwatch.report.terminal import print_table
from jaxwatch.store.confirmations import ComparisonJson
from jaxwatch.store.explanations import key_of
from jaxwatch.store.timelines import Row, Timeline
from jaxwatch.workloads.suite import series_of, tags_of
from jaxwatch.workloads.versions import Definition

Json = dict[str, Any]
Benchmarks = Mapping[str, Definition]  # Today's suite.
NO_PAIRS = "no alternating pairs join its values"
_MOST_CASES_IN_AN_ISSUE = 30
_FIGURES = ("Harm", "Then", "Now", "Most removed in")  # The last headings of `_cells`.
_VERDICTS = {
    "worse": "Worse: some series are still worse than they were.",
    "mixed": "Mixed: some series are worse than at first, and some better.",
    "better": "Better: no regression is open, and some series have improved.",
    "same": "The same: no regression is open.",
    "unknown": "No verdict: no regression is known to be open, but too little was compared.",
}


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
    """Return each timeline's regressions in order of harm, the open ones first."""
    return [
        Listed(timeline, group)
        for timeline in timelines
        for group in timeline.regressions()
        if with_fixed or group.worst.status == "open"
    ]


def conclusion_on(
    regressions: Sequence[Listed], timelines: Sequence[Timeline], benchmarks: Benchmarks
) -> Conclusion:
    """Say whether anything is still worse, and which series the list cannot speak for.

    The findings are the open regressions. Where there is none, each series is compared from its
    first value to its last, so that an empty list is not taken for more than it shows.
    """
    accounts = [account for timeline in timelines for account in _first_to_last(timeline)]
    accounts += (gap for timeline in timelines for gap in never_measured(timeline, benchmarks))
    still_open = [c.start for each in regressions for c in each.group.cases if c.status == "open"]
    return conclude(
        [each for each in accounts if isinstance(each, Comparison)],
        [each for each in accounts if isinstance(each, NotCompared)],
        changes=still_open or None,
        across_programs=True,
    )


def never_measured(timeline: Timeline, benchmarks: Benchmarks) -> list[NotCompared]:
    """Return the series of today's default tier of which a timeline has nothing at all."""
    known = {row.series.name for row in timeline.rows}
    return [
        NotCompared(series.name, f"never measured on {timeline.line.value}", is_essential(series))
        for benchmark in benchmarks.values()
        for series in series_of(benchmark)
        if series.name not in known and not tags_of(series)
    ]


def is_indicator(regression: Regression) -> bool:
    """Whether a user does not feel a regression's own rise, or no longer what is left of it."""
    _, (harm, *_) = rank_now(regression)
    return harm is Harm.INDICATOR


def explanation_of(
    timeline: Timeline, group: RegressionGroup
) -> tuple[Comparison, Explanation] | None:
    """Return a regression's stored explanation, and the change for which it was made.

    A stored workaround that names no release was run only on that change's later revision.
    """
    if not (kept := timeline.explanation_of(group)):
        return None
    change, told = kept
    named = (replace(w, works_on=w.works_on or (change.head.label,)) for w in told.workarounds)
    return change, replace(told, workarounds=tuple(named))


def newest_for(timeline: Timeline, releases: Sequence[Version]) -> str:
    """Name what a reader would run today: JAX's newest release, or the project's last commit."""
    is_of_jax = releases and timeline.line is not Line.PROJECT
    return str(releases[-1]) if is_of_jax else timeline.builds[-1].label


def fix_and_pin(
    timeline: Timeline, regression: Regression, releases: Sequence[Version]
) -> Explanation:
    """Return the pin that avoids a regression, and any fix that was found beyond the record.

    An indicator earns no pin. A release between the good ones that was not measured counts as bad.
    """
    start, is_open = regression.start, regression.status == "open"
    stored = timeline.explained.get(key_of(start))
    told = Explanation()
    good, first, until = (b.revision.release for b in (start.base, start.head, regression.until))
    if is_open and stored and stored.fixed_in:
        told = Explanation(fixed_in=stored.fixed_in, left=stored.left, pin=stored.pin)
    elif good and first and until and regression.shape != "creep":
        bad = sorted({first, *(each for each in releases if good < each < until)})
        told = Explanation(pin=pin_for(bad, good, None if is_open else until))
    return replace(told, pin=None) if is_indicator(regression) else told


def as_json(
    regressions: Sequence[Listed], timelines: Sequence[Timeline], benchmarks: Benchmarks
) -> Json:
    """Return what `jaxwatch regressions --json` prints. docs/record.md gives the keys."""
    conclusion = conclusion_on(regressions, timelines, benchmarks)
    return {
        "format": 1,
        "verdict": conclusion.verdict,
        "not_compared": [{"what": each.what, "why": each.why} for each in conclusion.not_compared],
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


def print_regressions(
    regressions: Sequence[Listed], timelines: Sequence[Timeline], benchmarks: Benchmarks
) -> None:
    """Print a table for each timeline, with its verdict and what was not compared."""
    for timeline in timelines:
        own = [each for each in regressions if each.timeline is timeline]
        print(f"{', '.join(_place(timeline).values())}, up to {timeline.builds[-1].label}:")
        if own:
            headings = ("Since", "Cause", "Worst case", *_FIGURES, "Series")
            rows = [(*_cells(timeline, each.worst), str(len(each.group.cases))) for each in own]
            print_table(headings, rows)
        else:
            print("No regression to list.")
        for each in timeline.disagreements():
            print(_describe(each))
        conclusion = conclusion_on(own, [timeline], benchmarks)
        if gaps := conclusion.not_compared:
            print(
                f"Not compared up to {timeline.builds[-1].label}: {len(gaps)} series, such as "
                f"{gaps[0].what} ({gaps[0].why}). --json lists them."
            )
        print(_VERDICTS[conclusion.verdict], end="\n\n")


def issue_for(regression: Listed, releases: Sequence[Version]) -> tuple[str, str]:
    """Return an issue's title, and its text in Markdown. `releases` are all of JAX's."""
    timeline, worst, cases = regression.timeline, regression.worst, regression.group.cases
    start = worst.start
    title = f"{format_ratio(start.ratio)} worse {regression.when('since')}: {start.series.name}"
    headings = ("Since", "Cause", "Benchmark", *_FIGURES)
    shown = cases[:_MOST_CASES_IN_AN_ISSUE]
    rows = [[span(cell) for cell in _cells(timeline, case)] for case in shown]
    culprit = next((case.start.cause.commit for case in cases if case.start.cause.commit), None)
    newest = timeline.builds[-1]
    is_outdated = worst.status == "open" and worst.until.commit != newest.commit
    paragraphs = [
        f"From {start.base.label} to {start.head.label}, {len(cases)} series got worse on "
        f"{span(', '.join(_place(timeline).values()))}.",
        "\n".join(map(table_line, [headings, ["---"] * len(headings), *rows])),
        is_outdated and f"Not compared: the first of these after {worst.until.label}.",
        start.cause.evidence and f"Cause: {span(start.cause.evidence)}",
        culprit and f"In the merged branch, it comes with {span(culprit)}.",
        *(span(each.words) for each in on_releases(fix_and_pin(timeline, worst, releases))),
        *_explained(regression, newest_for(timeline, releases)),
        verbatim(regression.command, "sh"),
    ]
    return title[:200], "\n\n".join(each for each in paragraphs if each)


def state_of(regression: Regression) -> str:
    """What is left of it, or where it was over."""
    left, until = regression.left, regression.until.label
    if not left:
        return f"fixed by {until}"
    return f"{format_change(left)} in {until}" + ", without pairs" * (left.evidence == "none")


def _first_to_last(timeline: Timeline) -> Iterator[Comparison | NotCompared]:
    """Yield for each series of today's suite its whole history, or why that says too little."""
    newest = timeline.builds[-1]
    versions: dict[str, list[Row]] = defaultdict(list)
    for row in timeline.rows:
        if row.is_in_suite:
            versions[row.series.name].append(row)
    for name, rows in versions.items():
        series = rows[0].series
        reaching = (row.levels for row in rows if newest.commit in row.points())
        if levels := next((each for each in reaching if len(each.points) > 1), None):
            found = levels.between(0, len(levels.points) - 1)
            if found.evidence != "none":
                yield found
            elif found.verdict == "unchanged":  # Noise can hide a step in plain values.
                yield NotCompared(name, NO_PAIRS, is_essential(series))
            else:
                yield replace(found, reason=NO_PAIRS)
        elif gap := next(filter(None, (row.gaps().get(newest.commit) for row in rows)), None):
            if gap.failure:
                yield NotCompared(name, f"it fails on {newest.label}")
            elif any(row.levels.points for row in rows):
                yield NotCompared(name, f"skipped on {newest.label}", matters=False)
        else:
            is_measured = any(newest.commit in row.points() for row in rows)
            why = f"{'measured only' if is_measured else 'not measured'} on {newest.label}"
            yield NotCompared(name, why, is_essential(series) and not tags_of(series))


def _explained(regression: Listed, newest: str) -> Iterator[str]:
    """Yield the stored explanation as paragraphs of Markdown."""
    if kept := explanation_of(regression.timeline, regression.group):
        change, told = kept
        advice = list(on_settings(told, newest))
        yield f"What follows was found on {span(change.series.name)}."
        yield from markdown_paragraphs(change.series.key, told, (each.words for each in advice))
        yield from (verbatim(each.to_copy, "sh") for each in advice if each.to_copy)


def _cells(timeline: Timeline, regression: Regression) -> tuple[str, ...]:
    start, mended, is_creep = regression.start, regression.mended, regression.shape == "creep"
    ends = f"{start.base.label} to {start.head.label}" + ", creep" * is_creep
    return (
        start.head.label if timeline.is_pinned(start) else ends,
        start.cause.name,
        start.series.name,
        "indicator" if is_indicator(regression) else "felt",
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
    if not (kept := explanation_of(regression.timeline, regression.group)):
        return None
    change, explanation = kept
    return {"benchmark": change.series.name} | asdict(explanation)


def _case(regression: Regression) -> Json:
    start = regression.start
    return {
        "benchmark": start.series.name,
        "metric": start.metric.name,
        "unit": start.series.unit,
        "status": regression.status,
        "indicator": is_indicator(regression),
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
    """Return a comparison as the gate's report has it, with its revisions and its evidence."""
    return asdict(ComparisonJson.of(found)) | {
        "base": found.base.label,
        "head": found.head.label,
        "verdict": found.verdict,
        "evidence": found.evidence,
        "ratio": _finite(found.ratio),
    }


def _finite(ratio: float | None) -> float | None:
    """JSON has no infinity, which is the ratio of growth from 0."""
    return ratio if ratio is not None and math.isfinite(ratio) else None
