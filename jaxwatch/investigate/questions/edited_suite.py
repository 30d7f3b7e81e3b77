"""Compares two commits of the project, whose benchmarks may themselves differ."""

from collections.abc import Iterator
from dataclasses import replace

from jaxwatch.investigate.comparison import Comparer
from jaxwatch.model import Comparison, Series, Workload
from jaxwatch.probe.outcome import Outcome
from jaxwatch.workloads.suite import Suite


def compare_suites(
    comparer: Comparer, old: Suite, new: Suite
) -> tuple[list[Comparison], list[Workload]]:
    """A comparison for each series that either side selects, and the definitions that both ran.

    Both sides run one definition, so that a larger workload is no regression: the head's, or else
    the base's. What ran on the base and can be compared by neither is lost.
    """
    runner, base, head = comparer.runner, comparer.base, comparer.head
    old_parts = {series.name: (series, part) for part in _parts(old) for series in part.series}
    found: list[Comparison] = []
    comparable: list[Workload] = []
    needs_old: list[str] = []
    is_some_new = False
    for part in _parts(new):
        known = [series for series in part.series if series.name in old_parts]
        if len(known) == len(part.series) and all(
            s.version == old_parts[s.name][0].version for s in known
        ):
            comparable.append(part)
            continue
        before, after = runner.measure_once(part, base, head)
        if before.ran and after.ran:
            # Whether it worked before is a question for the base's own definition.
            own = runner.measure_once(old_parts[known[0].name][1], base)[0] if known else before
            if own.ran:
                comparable.append(part)
                continue
        for series in part.series:
            was = (
                runner.measure_once(old_parts[series.name][1], base)[0]
                if series in known
                else Outcome.unsupported("")
            )
            if was.ran and after.ran:
                needs_old.append(series.name)
            else:
                found.append(comparer.judge(series, was, after))
                is_some_new = is_some_new or found[-1].verdict == "new"
    removed = sorted(old_parts.keys() - {series.name for series in new.series})
    # Beside one that only the head can run, a removed one may be its earlier name.
    for name in removed:
        if is_some_new:
            needs_old.append(name)
        else:
            found.append(_uncompared(comparer, old_parts[name][0]))
    for part in _parts(old.only(needs_old)):
        before, after = runner.measure_once(part, base, head)
        if before.ran and after.ran:
            comparable.append(part)
            continue
        reason = "neither side's definition runs on the other side"
        for series in part.series:
            gone = _uncompared(comparer, series)
            is_lost = before.ran and series.metric.name in before.values
            found.append(replace(gone, verdict="lost", reason=reason) if is_lost else gone)
    return found + comparer.compare(comparable), comparable


def _uncompared(comparer: Comparer, series: Series) -> Comparison:
    return Comparison(series, comparer.base, comparer.head, "removed", phase=series.metric.phase)


def _parts(suite: Suite) -> Iterator[Workload]:
    return (part for workload in suite.workloads() for part in workload.by_task())
