"""Finds the tests and benchmarks that run on only one side, and lists those that run on neither."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.investigate.failures import failure_verdict
from jaxwatch.investigate.members.first_run import FirstRun, run_once
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import STATUS
from jaxwatch.model import Comparison
from jaxwatch.workloads.members import Members

_MOST_NAMED = 3


def status_changes(
    runner: Runner, sides: Sequence[Members], runs: Sequence[FirstRun], names: Iterable[str]
) -> tuple[list[Comparison], list[NotCompared]]:
    """Judge members that did not pass on both sides. A change must show again in a second run."""
    (old, new), changes = runs, []
    gaps: dict[tuple[str, bool], list[str]] = defaultdict(list)
    changed = []
    for name in names:
        before, after = old.of(name), new.of(name)
        if (before.ran and after.failure) or (before.failure and after.ran):
            changed.append(name)
        elif before.failure and after.failure:
            gaps[f"it fails on both sides: {after.reason}", True].append(name)
        elif before.reason == after.reason:
            gaps[after.reason, False].append(name)
        else:
            side = new if before.ran or after.failure else old
            gaps[f"on {side.build.label}, {side.of(name).reason}", before.ran].append(name)
    parts = [replace(each, subject=each.subject.narrowed(*changed)) for each in sides]
    again = run_once(runner, parts, old.build, new.build) if changed else runs
    for name in changed:
        failing = new if new.of(name).failure else old
        failure = failing.of(name)
        if [run.of(name).ran for run in again] != [run.of(name).ran for run in runs]:
            why = f"it failed on {failing.build.label}, but not alike in a second run"
            gaps[f"{why}: {failure.reason}", True].append(name)
            continue
        verdict = failure_verdict(failure.failure) if failing is new else "fixed"
        series = sides[1].member(name).placeholder_series(STATUS)
        changes.append(Comparison(series, old.build, new.build, verdict, reason=failure.reason))
    return changes, [*not_compared(gaps), *_files_left_out(old, new)]


def not_compared(gaps: Mapping[tuple[str, bool], Sequence[str]]) -> Iterator[NotCompared]:
    """Yield one line for the members that share a reason, and whether it matters."""
    for (why, matters), names in gaps.items():
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        yield from [NotCompared(", ".join(names[:_MOST_NAMED]) + more, why, matters)] * bool(names)


def _files_left_out(old: FirstRun, new: FirstRun) -> Iterator[NotCompared]:
    for file, outcome in new.unloadable.items():
        if file and file in old.unloadable:
            yield NotCompared(file, f"it loads on neither side: {outcome.reason}")
