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
from asv.plugins.summarylist import SummaryList

from jaxwatch.analysis.changes import is_worse
from jaxwatch.analysis.steps import JudgedStep
from jaxwatch.analysis.thresholds import ratio_of
from jaxwatch.analysis.timeline import Timeline
from jaxwatch.asv_plugin.suite import Series, series_of
from jaxwatch.report.numbers import format_ratio, format_value
from jaxwatch.report.site.links import series_page

_list_as_asv_does = SummaryList.publish


@dataclass(frozen=True)
class TrustedSteps:
    steps: list[JudgedStep]  # Oldest first.
    link: str


# By machine, environment, line and series. asv's publishers find it as `conf.trusted_steps`.
StepsBySeries = dict[tuple[str, str, str, str], TrustedSteps]


def trusted_steps(timelines: Sequence[Timeline]) -> StepsBySeries:
    return {
        (timeline.machine, timeline.environment, timeline.line, row.name): TrustedSteps(
            [c.judged for c, _ in row.changes if c.judged.is_trusted(timeline.is_steady)],
            series_page(timeline, row),
        )
        for timeline in timelines
        for row in timeline.rows
        if not row.age
    }


@dataclass(frozen=True)
class _Curve:
    graph: Any
    series: Series
    values: dict[int, float]  # By place on the x axis, from the left.
    steps: list[JudgedStep]
    link: str


def publish_list(
    conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> None:
    """Each row shows the last value, and its change since just before the last step."""
    for graph, curves in itertools.groupby(
        _curves(conf, benchmarks, graphs, revisions), lambda curve: curve.graph
    ):
        graph._steps = [_pieces(curve, revisions) for curve in curves]
    _list_as_asv_does(conf, repo, benchmarks, graphs, revisions)


def _pieces(curve: _Curve, revisions: dict[str, int]) -> list[tuple[Any, ...]]:
    """As asv's detection gives them: start, stop, value, least value, error."""
    if not curve.values:
        return []
    first, last = min(curve.values), max(curve.values)
    if not curve.steps:
        return [(first, last + 1, curve.values[last], None, 0)]
    step = curve.steps[-1].step
    return [
        (first, revisions[step.before.commit] + 1, step.values[0], None, 0),
        (revisions[step.after.commit], last + 1, curve.values[last], None, 0),
    ]


def publish_regressions(
    conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> None:
    varying = {name for name, values in graphs.get_params().items() if len(values) > 1}
    neighbours = {
        pair for name in conf.branches for pair in itertools.pairwise(repo.get_branch_commits(name))
    }
    listed, news = [], []
    for curve in _curves(conf, benchmarks, graphs, revisions):
        jumps = []
        for judged in (each for each in curve.steps if is_worse(each.step)):
            before, after = judged.step.before.commit, judged.step.after.commit
            start = None if (after, before) in neighbours else revisions[before]
            jumps.append([start, revisions[after], *judged.values])
            news.append(_news(curve, judged, repo.get_date(after)))
        if jumps:
            listed.append([*_entry(curve, varying), jumps])
    Regressions._save(conf, {"regressions": listed})
    feed.write_atom(
        str(Path(conf.html_dir, "regressions.xml")),
        sorted(news, key=lambda entry: entry.updated, reverse=True),
        title=f"{conf.project} performance regressions",
        author="jaxwatch",
        address=f"{conf.project}.asv",
    )


def _curves(conf: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]) -> Iterator[_Curve]:
    for _, graph in graphs:
        data = graph.get_data()
        place = [graph.params[name] for name in ("machine", "environment", "branch")]
        for series in series_of(benchmarks[graph.benchmark_name]):
            points = ((x, y[series.index] if series.params else y) for x, y, _ in data)
            values = {x: y for x, y in points if y is not None}
            known = conf.trusted_steps.get((*place, series.name), TrustedSteps([], ""))
            # A machine whose description changed has a graph for each description.
            steps = [each for each in known.steps if revisions[each.step.after.commit] in values]
            yield _Curve(graph, series, values, steps, known.link)


def _entry(curve: _Curve, varying: set[str]) -> list[Any]:
    """A row of regressions.json, up to its jumps."""
    series, drawn = curve.series, list(curve.values.values())
    params = {name: value for name, value in curve.graph.params.items() if name in varying}
    index = series.index if series.params else None
    return [series.name, f"{curve.graph.path}.json", params, index, drawn[-1], min(drawn)]


def _news(curve: _Curve, judged: JudgedStep, milliseconds: int) -> Any:
    name, before, after = curve.series.name, judged.step.before, judged.step.after
    old, new = (format_value(value, judged.unit) for value in judged.values)
    return feed.FeedEntry(
        title=f"{format_ratio(ratio_of(*judged.values))} in {after.label}: {name}",
        updated=datetime.fromtimestamp(milliseconds / 1000, UTC),
        link=curve.link,
        content=html.escape(
            f"{old} in {before.label}, {new} in {after.label}, on {curve.graph.params['machine']}. "
            f"Evidence: {judged.evidence}."
        ),
        id_context=[curve.link, before.commit, after.commit],
    )
