"""asv's list view, regressions and feed, made from the same regressions that the site shows.

asv's own detection needs many points: it misses a fortyfold step among four releases. On a
thousand commits it is also most of the time that publishing takes.
"""

import html
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv import feed
from asv.graph import Graph

from jaxwatch.model import Comparison, Regression, Series
from jaxwatch.report.numbers import format_ratio
from jaxwatch.report.regressions import Listed, listed, state_of
from jaxwatch.report.site.links import regression_page
from jaxwatch.store.timelines import Row, Timeline
from jaxwatch.workloads.suite import series_of
from jaxwatch.workloads.versions import Definition

Benchmarks = Mapping[str, Definition]
Positions = Mapping[str, int]  # On the graphs' x axis, by commit.


@dataclass(frozen=True)
class _Findings:
    """The regressions and the last step that the record holds of one series."""

    machine: str  # Whose graph stands for it.
    open: list[Regression]  # Oldest first.
    last_step: Comparison | None
    place: str  # Words that tell it from the same series on another back end.


@dataclass(frozen=True)
class _Curve:
    """One series in one of asv's graphs."""

    graph: Any
    series: Series
    values: dict[int, float]  # By place on the x axis, from the left.
    findings: _Findings | None


class Lists:
    """Writes asv's two lists. It keeps no timeline, so asv's graphs can reuse their memory."""

    def __init__(self, timelines: Sequence[Timeline]) -> None:
        lines = Counter(each.line for each in timelines)
        self._findings = {
            (machine, each.environment, each.line.value, row.series.name): findings
            for each in timelines
            for row in each.rows
            if not row.age
            for findings in [_findings_of(each, row, is_alone=lines[each.line] == 1)]
            for machine in row.stored
        }
        self._news = list(map(_news, listed(timelines, with_fixed=True)))

    def write_list(
        self, site: Path, graphs: Sequence[Any], benchmarks: Benchmarks, positions: Positions
    ) -> set[str]:
        """Write the list view's files, and return the benchmarks that have any value."""
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for curve in self._curves(benchmarks, graphs):
            own = rows[f"{Graph.get_file_path(curve.graph.params, 'summary')}.json"]
            if curve.values:
                own.append(_list_row(curve, benchmarks[curve.series.benchmark], positions))
        for name, own in rows.items():
            own.sort(key=lambda row: (row["name"], row["idx"]))
            (site / name).write_text(json.dumps(own), "utf-8")
        return {row["name"] for own in rows.values() for row in own}

    def write_regressions(
        self,
        site: Path,
        graphs: Sequence[Any],
        benchmarks: Benchmarks,
        positions: Positions,
        project_name: str,
    ) -> None:
        """Write each open regression once, whichever machines have measured it, and the feed."""
        described = {item for graph in graphs for item in graph.params.items() if item[1]}
        varying = {name for name, count in Counter(n for n, _ in described).items() if count > 1}
        entries = [
            _entry(curve, regression, curve.findings.place, varying, positions)
            for curve in self._curves(benchmarks, graphs)
            if curve.findings and curve.findings.machine == curve.graph.params["machine"]
            for regression in curve.findings.open
        ]
        (site / "regressions.json").write_text(json.dumps({"regressions": entries}), "utf-8")
        feed.write_atom(
            str(site / "regressions.xml"),
            sorted(self._news, key=lambda entry: entry.updated, reverse=True),
            title=f"{project_name} performance regressions",
            author="jaxwatch",
            address=f"{project_name}.asv",
        )

    def _curves(self, benchmarks: Benchmarks, graphs: Sequence[Any]) -> Iterator[_Curve]:
        for graph in graphs:
            data = graph.get_data()
            machine, environment, line = map(graph.params.get, ("machine", "environment", "branch"))
            for series in series_of(benchmarks[graph.benchmark_name]):
                points = ((x, y[series.index] if series.params else y) for x, y, _ in data)
                values = {x: y for x, y in points if y is not None}
                findings = self._findings.get((machine, environment, line, series.name))
                yield _Curve(graph, series, values, findings)


def _findings_of(timeline: Timeline, row: Row, is_alone: bool) -> _Findings:
    steps = [each for each in row.history.differences() if each.is_step]
    still_open = [each for each in row.history.regressions() if each.left]
    place = "" if is_alone else f", on {timeline.backend} ({timeline.results[0].architecture})"
    return _Findings(row.levels.scale, still_open, steps[-1] if steps else None, place)


def _list_row(curve: _Curve, benchmark: Any, positions: Positions) -> dict[str, Any]:
    """Return a row of the list view: the last value, and an open regression or the last step."""
    series, last, findings = curve.series, max(curve.values), curve.findings
    title = benchmark.get("pretty_name") or series.benchmark
    row = {
        "name": series.benchmark,
        "idx": series.index if series.params else None,
        "pretty_name": title + series.name.removeprefix(series.benchmark),
        "last_rev": last,
        "last_value": curve.values[last],
        "last_err": 0,
        "prev_value": None,
        "change_rev": None,
    }
    if findings and findings.open:
        step, found, words = (
            findings.open[0].start,
            findings.open[0].left,
            state_of(findings.open[0]),
        )
    elif findings and findings.last_step:
        step = found = findings.last_step
        words = format_ratio(found.ratio)
    else:
        return row
    assert found
    return row | {
        "prev_value": found.before,
        "change_rev": [positions[step.base.commit], positions[step.head.commit]],
        "verdict": found.verdict,
        # JSON has no infinity, and asv only sorts by this.
        "ratio": found.ratio if found.ratio is None or math.isfinite(found.ratio) else 1e99,
        "words": words,
    }


def _entry(
    curve: _Curve, regression: Regression, place: str, varying: set[str], positions: Positions
) -> list[Any]:
    """Return a row of regressions.json as asv's page takes it, and then its factor in words."""
    series, start, left = curve.series, regression.start, regression.left
    before, now = left.values if left and left.ratio is not None else start.values
    params = {name: value for name, value in curve.graph.params.items() if name in varying}
    index = series.index if series.params else None
    jump = [positions[start.base.commit], positions[start.head.commit], before, now]
    words = state_of(regression) + place
    return [series.name, f"{curve.graph.path}.json", params, index, now, before, [jump], words]


def _news(regression: Listed) -> Any:
    start, cases = regression.worst.start, regression.group.cases
    commits = regression.timeline.commits
    good, bad = (
        datetime.fromtimestamp(commits[b.commit][0], UTC) for b in (start.base, start.head)
    )
    return feed.FeedEntry(
        title=f"{format_ratio(start.ratio)} {regression.when('in')}: {start.series.name}",
        updated=bad,
        link=regression_page(regression.timeline, start),
        content=html.escape(
            f"{len(cases)} series got worse since {start.base.label}. Cause: {start.cause.name}. "
            f"Now: {state_of(regression.worst)}."
        ),
        id_context=list(regression.identity),
        id_date=good if regression.worst.shape == "creep" else bad,  # The end of creep moves on.
    )
