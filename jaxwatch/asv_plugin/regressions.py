"""asv's list view, regressions and feed, made from the same changes that the overview shows.

asv's own detection needs many points: it misses a fortyfold step among four releases. On a
thousand commits it is also most of the time that publishing takes.
"""

import html
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv import feed
from asv.plugins.regressions import Regressions

from jaxwatch.asv_plugin.patches import ORIGINAL
from jaxwatch.model import Comparison, Series
from jaxwatch.report.numbers import format_ratio, format_value
from jaxwatch.report.site.links import series_page
from jaxwatch.store.timelines import Timeline
from jaxwatch.workloads.suite import series_of


@dataclass(frozen=True)
class _Curve:
    """One series in one of asv's graphs."""

    graph: Any
    series: Series
    values: dict[int, float]  # By place on the x axis, from the left.
    steps: list[Comparison]
    link: str


class Lists:
    """Two of asv's publishers, which tell the confirmed steps of these timelines."""

    def __init__(self, timelines: Sequence[Timeline]) -> None:
        self._steps_and_links = {
            (machine, each.environment, each.line.value, row.series.name): (
                [step for step, _ in row.history.changes() if step.is_step],
                series_page(each, row),
            )
            for each in timelines
            for row in each.rows
            for machine in row.stored
            if not row.age
        }

    def publish_list(
        self, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
    ) -> None:
        """Each row shows the last value, and its change since just before the last step."""
        curves = self._curves(benchmarks, graphs, revisions)
        for graph, own in itertools.groupby(curves, lambda curve: curve.graph):
            graph._steps = [_pieces(curve, revisions) for curve in own]
        ORIGINAL["publish_list"](conf, repo, benchmarks, graphs, revisions)

    def publish_regressions(
        self, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
    ) -> None:
        varying = {name for name, values in graphs.get_params().items() if len(values) > 1}
        branches = map(repo.get_branch_commits, conf.branches)
        neighbours = {pair for commits in branches for pair in itertools.pairwise(commits)}
        listed, news = [], {}
        for curve in self._curves(benchmarks, graphs, revisions):
            jumps = []
            for step in (each for each in curve.steps if each.verdict == "regression"):
                before, after = step.base.commit, step.head.commit
                are_adjacent = repo.project.history.are_neighbours(before, after)
                is_single = (after, before) in neighbours if are_adjacent is None else are_adjacent
                start = None if is_single else revisions[before]
                jumps.append([start, revisions[after], *step.values])
                news[curve.link, before, after] = _news(curve, step, repo.get_date(after))
            if jumps:
                listed.append([*_entry(curve, varying), jumps])
        Regressions._save(conf, {"regressions": listed})
        feed.write_atom(
            str(Path(conf.html_dir, "regressions.xml")),
            sorted(news.values(), key=lambda entry: entry.updated, reverse=True),
            title=f"{conf.project} performance regressions",
            author="jaxwatch",
            address=f"{conf.project}.asv",
        )

    def _curves(self, benchmarks: Any, graphs: Any, revisions: dict[str, int]) -> Iterator[_Curve]:
        for _, graph in graphs:
            data = graph.get_data()
            machine, environment, line = map(graph.params.get, ("machine", "environment", "branch"))
            for series in series_of(benchmarks[graph.benchmark_name]):
                points = ((x, y[series.index] if series.params else y) for x, y, _ in data)
                values = {x: y for x, y in points if y is not None}
                key = (machine, environment, line, series.name)
                steps, link = self._steps_and_links.get(key, ([], ""))
                # A graph is one machine's, which need not have every revision.
                steps = [step for step in steps if revisions[step.head.commit] in values]
                yield _Curve(graph, series, values, steps, link)


def _pieces(curve: _Curve, revisions: dict[str, int]) -> list[tuple[Any, ...]]:
    """As asv's detection gives them: start, stop, value, least value, error."""
    if not curve.values:
        return []
    first, last = min(curve.values), max(curve.values)
    if not curve.steps:
        return [(first, last + 1, curve.values[last], None, 0)]
    # The row's values are this machine's, and the record has only the ratio to offer.
    step = curve.steps[-1]
    before = curve.values.get(revisions[step.base.commit])
    if before is None:
        before = (
            curve.values[revisions[step.head.commit]] / step.ratio if step.ratio else step.values[0]
        )
    return [
        (min(first, revisions[step.base.commit]), revisions[step.base.commit] + 1, before, None, 0),
        (revisions[step.head.commit], last + 1, curve.values[last], None, 0),
    ]


def _entry(curve: _Curve, varying: set[str]) -> list[Any]:
    """A row of regressions.json, up to its jumps."""
    series, drawn = curve.series, list(curve.values.values())
    params = {name: value for name, value in curve.graph.params.items() if name in varying}
    index = series.index if series.params else None
    return [series.name, f"{curve.graph.path}.json", params, index, drawn[-1], min(drawn)]


def _news(curve: _Curve, step: Comparison, milliseconds: int) -> Any:
    name, before, after, values = curve.series.name, step.base, step.head, step.values
    old, new = (format_value(value, curve.series.unit) for value in values)
    return feed.FeedEntry(
        title=f"{format_ratio(step.ratio)} in {after.label}: {name}",
        updated=datetime.fromtimestamp(milliseconds / 1000, UTC),
        link=curve.link,
        content=html.escape(
            f"{old} in {before.label}, {new} in {after.label}. Cause: {step.cause.layer}."
        ),
        id_context=[curve.link, before.commit, after.commit],
    )
