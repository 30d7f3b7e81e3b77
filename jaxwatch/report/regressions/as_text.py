"""What `jaxwatch regressions` prints: tables of regressions, and the verdict on each timeline."""

import itertools
from collections.abc import Sequence

from jaxwatch.analysis.grouping import Relevance, remaining
from jaxwatch.report.numbers import format_ratio
from jaxwatch.report.regressions.coverage import Benchmarks, conclusion_on
from jaxwatch.report.regressions.listing import Case, Entry, in_order
from jaxwatch.report.site.links import short_place
from jaxwatch.report.terminal import print_table
from jaxwatch.store.timelines import Timeline

HEADINGS = ("Since", "Cause", "Worse by", "Benchmark", "At first", "Now", "Most removed in")
PARTS = {
    Relevance.FELT: "What a user feels",
    Relevance.CREEP: "Slow creep without a known cause",
    Relevance.SLIGHT: "Indicators: too little to feel",
    Relevance.COUNT: "Indicators: text sizes and counts",
}
_VERDICTS = {
    "worse": "Worse: some series are still worse than they were.",
    "mixed": "Mixed: some series are worse than at first, and some better.",
    "better": "Better: no regression is open, and some series have improved.",
    "same": "The same: no regression is open.",
    "unknown": "No verdict: no regression is known to be open, but too little was compared.",
}


def print_regressions(
    entries: Sequence[Entry], timelines: Sequence[Timeline], benchmarks: Benchmarks, whole: bool
) -> None:
    """Print each timeline's most harmful open regressions, or the `whole` list, and its verdict."""
    for timeline in timelines:
        own = [entry for entry in entries if entry[0].timeline is timeline]
        print(f"{', '.join(short_place(timeline).values())}, up to {timeline.builds[-1].label}:")
        parts = _parts(own, is_open=True) + (_parts(own, is_open=False) if whole else [])
        for part in parts if whole else parts[:1]:
            _print_part(part)
        if not parts:
            print("No regression to list.")
        elif not whole and (others := sum(map(len, parts[1:]))):
            print(f"Indicators and creep without a cause: {others} more, which --all lists.")
        conclusion = conclusion_on(own, [timeline], benchmarks)
        if gaps := conclusion.not_compared:
            print(
                f"Not compared up to {timeline.builds[-1].label}: {len(gaps)} series, such as "
                f"{gaps[0].what} ({gaps[0].why}). --json lists them."
            )
        print(_VERDICTS[conclusion.verdict], end="\n\n")


def cells(case: Case) -> tuple[str, ...]:
    """Return a case's line of a table, under `HEADINGS`."""
    start, regression = case.start, case.regression
    ends = f"{start.base.label} to {start.head.label}" + ", creep" * (regression.shape == "creep")
    cause = start.cause.name
    if case.commit:
        cause += f", {case.commit[:8]}"
    elif case.on_main:
        cause += f", {'' if case.on_main.is_most else 'partly '}by {case.on_main.step.head.label}"
    size = format_ratio(remaining(regression).ratio)
    if case.disagreement:
        ratios = case.disagreement.ratios.values()
        size += f" ({format_ratio(min(ratios))} to {format_ratio(max(ratios))} by processor)"
    return (
        start.head.label if case.timeline.is_pinned(start) else ends,
        *(cause, size, start.series.name, format_ratio(start.ratio), case.state),
        regression.mended.head.label if regression.mended else "",
    )


def _parts(entries: Sequence[Entry], is_open: bool) -> list[list[Entry]]:
    """Return the entries with only their series in one state, in runs of one relevance."""
    kept = in_order((case for case in entry if case.is_open == is_open) for entry in entries)
    return [list(run) for _, run in itertools.groupby(kept, lambda entry: entry[0].relevance)]


def _print_part(entries: Sequence[Entry]) -> None:
    first = entries[0][0]
    print(f"\n{PARTS[first.relevance]} ({first.regression.status})")
    rows = [(*cells(entry[0]), str(len(entry))) for entry in entries]
    print_table((*HEADINGS, "Series"), rows)
