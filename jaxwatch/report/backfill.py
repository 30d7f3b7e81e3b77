"""A backfill's progress, and where it found changes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from jaxwatch.analysis.gaps import Change, Gap, size_of
from jaxwatch.analysis.thresholds import ratio_of
from jaxwatch.builds.variants import Variant
from jaxwatch.investigate.backfill import Progress
from jaxwatch.report.numbers import format_ratio, format_value
from jaxwatch.report.terminal import print_table

_VERBS = {"anchor": "Measured", "halve": "Halved at", "confirm": "Compared", "fill": "Filled in"}


@dataclass(frozen=True)
class Summary:
    variants: Sequence[Variant]
    changes: Sequence[tuple[str, Change]]
    units: Mapping[str, str]
    subject: Callable[[str], str]
    measured: int
    is_complete: bool


def opening(variants: Sequence[Variant], benchmarks: int, stored: int, machine: str) -> str:
    commits = sum(len(variant.revisions) for variant in variants)
    return (
        f"Backfilling {_count(benchmarks, 'benchmark')} over {_count(commits, 'commit')} as "
        f"'{machine}'. Worth measuring: {len(variants):,}. With results already: {stored:,}."
    )


def progress(now: Progress, variants: Sequence[Variant]) -> str:
    labels = " with ".join(variants[point].revisions[0].label for point in now.job.points)
    did = f"{_VERBS[now.job.purpose]} {labels} ({_count(len(now.job.series), 'benchmark')})."
    left = f" About {_duration(now.seconds_left)} left." if now.left else ""
    return f"[{now.done}/{now.done + now.left}] {did}{left}"


def print_summary(summary: Summary) -> None:
    sure = sorted((item for item in summary.changes if item[1].is_sure), key=lambda i: i[1].gap)
    rows = []
    for gap, group in itertools.groupby(sure, lambda item: item[1].gap):
        changes = sorted(group, key=lambda item: -size_of(*item[1].values))
        name, largest = changes[0]
        values = [format_value(value, summary.units[name]) for value in largest.values]
        others = f" and {len(changes) - 1} more" if len(changes) > 1 else ""
        ratio = format_ratio(ratio_of(*largest.values))
        rows.append([_place(summary, gap), name + others, *values, ratio])
    if rows:
        print_table(("Where", "Largest change", "Before", "After", "Ratio"), rows)
    else:
        print("No exact or confirmed change in this range.")
    print(f"\n{_count(summary.measured, 'commit')} in the range with results.")
    if unsure := len(summary.changes) - len(sure):
        print(f"Not confirmed: {_count(unsure, 'timed step')}. To check: jaxwatch confirm")
    if not summary.is_complete:
        print("The budget is spent, and there is more to measure. A further run goes on from here.")


def _place(summary: Summary, gap: Gap) -> str:
    before, after = (summary.variants[point] for point in gap)
    start, end = before.revisions[-1], after.revisions[0]
    if end.release:
        return f"{start.label} -> {end.label}"
    if before.jaxlib != after.jaxlib:  # The commit at a switch did not cause what the jaxlib did.
        span = end.label if gap[1] - gap[0] == 1 else f"{start.label}..{end.label}"
        return f"jaxlib {before.jaxlib} -> {after.jaxlib}, which comes in at {span}"
    if gap[1] - gap[0] > 1:
        return f"one of {gap[1] - gap[0]:,} commits in {start.label}..{end.label}"
    return f"{end.label} <{summary.subject(end.commit)}>"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
