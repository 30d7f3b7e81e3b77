"""Compares two commits of the project, whose benchmarks may themselves differ."""

from jaxwatch.investigate.comparison import Comparer
from jaxwatch.model import Comparison, Workload
from jaxwatch.probe.case import Unsupported
from jaxwatch.workloads.suite import Suite


def compare_suites(comparer: Comparer, old: Suite, new: Suite) -> list[Comparison]:
    """A comparison for each series that either side selects.

    Values are compared with the head's definition on both sides, so that a larger workload is no
    regression. But whether a benchmark worked before is a question for the base's own definition.
    """
    runner, base, head = comparer.runner, comparer.base, comparer.head
    old_parts = {s.name: (s, part) for part in _parts(old) for s in part.series}
    new_names = {series.name for series in new.series}
    found = [
        Comparison(series, base, head, "removed", phase=series.metric.phase)
        for name, (series, _) in old_parts.items()
        if name not in new_names
    ]
    comparable = []
    for part in _parts(new):
        kept = [series for series in part.series if series.name in old_parts]
        if added := [series for series in part.series if series not in kept]:
            (after,) = runner.measure(part, head)
            found += [comparer.judge(series, Unsupported(), after) for series in added]
        if edited := [s for s in kept if s.version != old_parts[s.name][0].version]:
            (before,) = runner.measure(old_parts[edited[0].name][1], base)
            (after,) = runner.measure(part, head)
            if isinstance(before, dict) and not isinstance(runner.measure(part, base)[0], dict):
                before = Unsupported("its new definition does not run on the base")
            if isinstance(before, Exception) or isinstance(after, Exception):
                found += [comparer.judge(series, before, after) for series in kept]
                continue
        if kept:
            comparable.append(part.only(kept))
    return found + comparer.compare(comparable)


def _parts(suite: Suite) -> list[Workload]:
    return [part for workload in suite.workloads() for part in workload.by_task()]
