"""A timeline's revisions, series and values as the site's JSON. They go by position."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from jaxwatch.metrics import Metric
from jaxwatch.model import Build, Line
from jaxwatch.report.numbers import format_value
from jaxwatch.report.site import links
from jaxwatch.report.site.about import About
from jaxwatch.report.site.descriptions import described
from jaxwatch.report.site.kinds import KINDS, kind_of
from jaxwatch.report.site.layout import Layout, rounded, shown_value
from jaxwatch.report.site.scan_charts import scan_charts
from jaxwatch.store.timelines import Row, Timeline

Json = dict[str, Any]


def outline(layout: Layout, about: About) -> Json:
    """All but the findings, and the cells, which the entrance can do without."""
    timeline, rows = layout.timeline, layout.rows
    units = {row.series.metric: row.series.unit for row in rows}
    newest = timeline.builds[-1].revision.release
    families = _families(rows, about)
    kinds = {kind_of(row.series) for row in rows}
    return {
        "kinds": {kind.name: kind.title for kind in KINDS if kind in kinds and len(kinds) > 1},
        "place": links.place_of(timeline),
        "backend": timeline.backend,
        "isReleases": timeline.line is Line.RELEASES,
        "laterReleases": [str(each) for each in about.releases if newest and each > newest],
        "machines": list(_machines(timeline)),
        "metrics": {metric.name: _metric(metric, unit) for metric, unit in units.items()},
        "columns": [_column(layout, build) for build in timeline.builds],
        "families": families,
        "rows": [_row(timeline, row, _family_of(row, about)) for row in rows],
        "charts": [] if about.library else list(scan_charts(rows)),
    }


def cells(layout: Layout, row: Row) -> Json:
    """For each revision a value or a word for why there is none, and what else there is to say."""
    values: list[float | str | None] = [None] * len(layout.position)
    notes, levels = {}, row.levels
    for commit, reading in row.gaps().items():
        values[layout.position[commit]] = "failed" if reading.failure else "skipped"
        if reading.reason:
            notes[layout.position[commit]] = reading.reason
    for build, value, is_on_scale in zip(
        levels.points, levels.values.tolist(), levels.is_on_scale.tolist(), strict=True
    ):
        values[at := layout.at(build)] = shown_value(row, build, value) if is_on_scale else "apart"
        if not is_on_scale:
            notes[at] = f"{format_value(value, row.series.unit)} on another machine"
    stored = {
        machine: {
            layout.position[commit]: rounded(reading.value)
            for commit, reading in own.items()
            if reading.value is not None
        }
        for machine, own in row.stored.items()
        if len(row.stored) > 1 or not row.series.metric.is_exact  # Or else they are the values.
    }
    return {"values": values, "notes": notes, "stored": stored}


def _machines(timeline: Timeline) -> Iterator[Json]:
    counts = Counter(result.machine for result in timeline.results)
    headers = {result.machine: result.header["params"] for result in timeline.results}
    for name, count in counts.items():
        hardware = {key: str(value) for key, value in headers[name].items() if key != "machine"}
        yield {"name": name, "count": count, "hardware": hardware}


def _family_of(row: Row, about: About) -> str:
    """The probe's methods are the metrics of one class. Any other benchmark stands alone."""
    name = row.series.benchmark
    today = about.benchmarks.get(name)
    return (
        name.rpartition(".")[0]
        if ("task" in today if today else "metric" in row.benchmark)
        else name
    )


def _families(rows: Sequence[Row], about: About) -> dict[str, Json]:
    """Each with today's words and code, which the results do not keep."""
    first: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: row.series.benchmark not in about.benchmarks):
        first.setdefault(_family_of(row, about), row)
    titles = {name: _title(name, row) for name, row in first.items()}
    uses = Counter(titles.values())
    return {
        name: {"title": titles[name] if uses[titles[name]] == 1 else name}
        | described(
            row.series.benchmark, about.benchmarks.get(row.series.benchmark, {}).get("code") or ""
        )
        for name, row in sorted(first.items())
    }


def _title(family: str, row: Row) -> str:
    parts = 2 if family == row.series.benchmark else 1
    return row.benchmark.get("pretty_name") or ".".join(family.split(".")[-parts:])


def _metric(metric: Metric, unit: str) -> Json:
    close, wide = map(dataclasses.asdict, metric.thresholds)
    words = {"title": metric.title, "definition": metric.definition, "unit": unit}
    return {**words, "isExact": metric.is_exact, "close": close, "wide": wide}


def _column(layout: Layout, build: Build) -> Json:
    upstream = links.upstream_name(build.revision)
    time, subject = layout.timeline.commits[build.commit]
    return {
        "label": build.label,
        "name": build.revision.name,
        "subject": "" if build.revision.release else subject,
        "date": f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}",
        "packages": build.packages,
        "isAfterGap": build.commit in layout.timeline.after_gaps,
        "installFailure": layout.install_failures.get(build.commit),
        "upstream": upstream,
        "url": upstream and links.upstream_url(upstream),
    }


def _row(timeline: Timeline, row: Row, family: str) -> Json:
    series = row.series
    return {
        "name": series.name,
        "version": series.version,
        "benchmark": series.benchmark,
        "workload": series.workload,
        "family": family,
        "kind": kind_of(series).name,
        "params": ", ".join(f"{name}={_unquoted(value)}" for name, value in row.params().items()),
        "metric": series.metric.name,
        "unit": series.unit,
        "age": row.age,
        "isInSuite": row.is_in_suite,
        "scale": row.levels.scale,
        "graph": links.asv_graph(timeline, row),
        "tier": links.tier_setting(series),
        "bench": links.bench_option(series),
        "quoted": links.quoted(series.name),
    }


def _unquoted(value: str) -> str:
    return value[1:-1] if value.startswith("'") and value.endswith("'") else value
