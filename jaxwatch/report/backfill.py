"""A backfill's progress, and where it found changes."""

import itertools
from collections.abc import Mapping

from jaxwatch.analysis.backfill import Plan
from jaxwatch.analysis.halving import Gap
from jaxwatch.metrics import ratio_of
from jaxwatch.model import Cause
from jaxwatch.report.numbers import format_ratio, format_value
from jaxwatch.report.terminal import print_table
from jaxwatch.track.backfill import Backfill, Progress

_VERBS = {"anchor": "Measured", "halve": "Halved at", "confirm": "Compared", "fill": "Filled in"}


def opening(backfill: Backfill, plan: Plan, machine: str) -> str:
    commits = sum(len(stretch.revisions) for stretch in backfill.stretches)
    return (
        f"Backfilling {_count(len(backfill.suite.series), 'benchmark')} over "
        f"{_count(commits, 'commit')} as '{machine}'. Worth measuring: "
        f"{len(backfill.stretches):,}. With results already: {plan.touched:,}."
    )


def progress(backfill: Backfill, now: Progress) -> str:
    labels = " with ".join(backfill.stretches[point].revisions[0].label for point in now.job.points)
    did = f"{_VERBS[now.job.purpose]} {labels} ({_count(len(now.job.series), 'benchmark')})."
    left = f" About {_duration(now.seconds_left)} left." if now.left else ""
    return f"[{now.done}/{now.done + now.left}] {did}{left}"


def print_summary(
    backfill: Backfill, plan: Plan, is_complete: bool, causes: Mapping[str, Cause]
) -> None:
    found = sorted(plan.changes(), key=lambda item: item[0])
    sure = [(gap, change) for gap, change in found if change.is_step and change.evidence != "chain"]
    rows = []
    for gap, group in itertools.groupby(sure, lambda item: item[0]):
        largest, *rest = sorted((c for _, c in group), key=lambda c: -ratio_of(*sorted(c.values)))
        values = [format_value(value, largest.series.unit) for value in largest.values]
        name = largest.series.name + (f" and {len(rest)} more" if rest else "")
        rows.append(
            [
                _place(backfill, gap, causes),
                name,
                *values,
                format_ratio(ratio_of(*largest.values)),
            ]
        )
    if rows:
        print_table(("Where", "Largest change", "Before", "After", "Ratio"), rows)
    else:
        print("No exact or confirmed change in this range.")
    print(f"\n{_count(plan.touched, 'commit')} in the range with results.")
    if unsure := len(found) - len(sure):
        print(f"Not confirmed: {_count(unsure, 'timed step')}. To check: jaxwatch confirm")
    if not is_complete:
        print("The budget is spent, and there is more to measure. A further run goes on from here.")


def _place(backfill: Backfill, gap: Gap, causes: Mapping[str, Cause]) -> str:
    before, after = (backfill.stretches[point] for point in gap)
    start, end = before.revisions[-1], after.revisions[0]
    if end.release:
        return f"{start.label} -> {end.label}"
    cause = causes.get(end.commit, Cause())
    # The commit at a switch did not cause what the jaxlib did.
    if before.jaxlib != after.jaxlib and cause.layer != "jax":
        span = end.label if gap[1] - gap[0] == 1 else f"{start.label}..{end.label}"
        return f"jaxlib {before.jaxlib} -> {after.jaxlib}, which comes in at {span}"
    if gap[1] - gap[0] > 1:
        return f"one of {gap[1] - gap[0]:,} commits in {start.label}..{end.label}"
    commit = cause.commit or end.commit
    merged = f", merged in {end.label}" if commit != end.commit else ""
    return f"{commit[:8]} <{backfill.project.history.git(end.line).subject(commit)}>{merged}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
