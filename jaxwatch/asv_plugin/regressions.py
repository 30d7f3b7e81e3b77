"""asv's list of regressions and its feed, made from the same changes that the overview shows.

asv's own detection needs many points: it misses a fortyfold step among four releases.
"""

import html
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv import feed
from asv.plugins.regressions import Regressions

from jaxwatch.analysis.steps import JudgedStep
from jaxwatch.analysis.thresholds import ratio_of
from jaxwatch.analysis.timeline import Row, Timeline
from jaxwatch.asv_plugin.suite import Series, series_of
from jaxwatch.report.numbers import format_ratio, format_value
from jaxwatch.report.site.links import series_page


def publish_regressions(
    conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> None:
    varying = {name for name, values in graphs.get_params().items() if len(values) > 1}
    all_series = {series.name: series for each in benchmarks.values() for series in series_of(each)}
    listed, news = [], []
    for timeline in conf.timelines:
        line = repo.get_branch_commits(timeline.line)
        parents = dict(itertools.pairwise(line))
        for row in timeline.rows:
            steps = list(_regressions(timeline, row))
            graph = _graph(graphs, timeline, row) if steps else None
            if graph is None:
                continue
            jumps = []
            for judged in steps:
                before, after = judged.step.before.commit, judged.step.after.commit
                start = None if parents.get(after) == before else revisions[before]
                jumps.append([start, revisions[after], *judged.values])
                news.append(_news(timeline, row, judged, repo.get_date(after)))
            listed.append([*_entry(graph, all_series[row.name], varying), jumps])
    Regressions._save(conf, {"regressions": listed})
    feed.write_atom(
        str(Path(conf.html_dir, "regressions.xml")),
        sorted(news, key=lambda entry: entry.updated, reverse=True),
        title=f"{conf.project} performance regressions",
        author="jaxwatch",
        address=f"{conf.project}.asv",
    )


def _regressions(timeline: Timeline, row: Row) -> Iterator[JudgedStep]:
    for change, _ in row.changes:
        if not row.age and change.status and change.judged.is_trusted(timeline.is_steady):
            yield change.judged


def _graph(graphs: Any, timeline: Timeline, row: Row) -> Any:
    place = {
        "machine": timeline.machine,
        "environment": timeline.environment,
        "branch": timeline.line,
    }
    group = graphs.get_graph_group(row.benchmark)
    drawn = [graph for graph in group if place.items() <= graph.params.items()]
    return max(drawn, key=lambda graph: max(graph.data_points), default=None)


def _entry(graph: Any, series: Series, varying: set[str]) -> list[Any]:
    """A row of regressions.json, up to its jumps."""
    points = [
        values[series.index] if series.params else values for _, values, _ in graph.get_data()
    ]
    drawn = [value for value in points if value is not None] or [None]
    params = {name: value for name, value in graph.params.items() if name in varying}
    index = series.index if series.params else None
    return [series.name, f"{graph.path}.json", params, index, drawn[-1], min(drawn)]


def _news(timeline: Timeline, row: Row, judged: JudgedStep, milliseconds: int) -> Any:
    before, after = judged.step.before, judged.step.after
    old, new = (format_value(value, row.unit) for value in judged.values)
    return feed.FeedEntry(
        title=f"{format_ratio(ratio_of(*judged.values))} in {after.label}: {row.name}",
        updated=datetime.fromtimestamp(milliseconds / 1000, UTC),
        link=series_page(timeline, row),
        content=html.escape(
            f"{old} in {before.label}, {new} in {after.label}, on {timeline.machine}. "
            f"Evidence: {judged.evidence}."
        ),
        id_context=[timeline.machine, timeline.environment, row.name, before.commit, after.commit],
    )
