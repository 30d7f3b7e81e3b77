"""The verdict on the list of regressions, and the series that the list cannot speak for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from jaxwatch.analysis.conclusion import Conclusion, NotCompared, conclude, is_essential
from jaxwatch.model import Comparison
from jaxwatch.report.regressions.listing import Entry
from jaxwatch.store.timelines import Row, Timeline
from jaxwatch.workloads.suite import series_of, tags_of
from jaxwatch.workloads.versions import Definition

Benchmarks = Mapping[str, Definition]  # Today's suite.
NO_PAIRS = "no alternating pairs join its values"


def conclusion_on(
    entries: Sequence[Entry], timelines: Sequence[Timeline], benchmarks: Benchmarks
) -> Conclusion:
    """Say whether anything is still worse, and which series the list cannot speak for.

    The findings are the open regressions. Where there is none, each series is compared from its
    first value to its last, so that an empty list is not taken for more than it shows.
    """
    accounts = [account for timeline in timelines for account in _first_to_last(timeline)]
    accounts += (gap for timeline in timelines for gap in never_measured(timeline, benchmarks))
    still_open = [case.start for entry in entries for case in entry if case.is_open]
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
