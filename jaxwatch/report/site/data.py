"""A timeline as the JSON that the overview's scripts draw. Rows and columns go by position."""

import dataclasses
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from jaxwatch.analysis.changes import Change, is_worse
from jaxwatch.analysis.findings import Finding
from jaxwatch.analysis.thresholds import UNMISTAKABLE, is_exact, threshold_for
from jaxwatch.analysis.timeline import Column, Drift, Row, Timeline
from jaxwatch.builds.revisions import Line
from jaxwatch.builds.upstream import GITHUB_URL
from jaxwatch.report.site import links, metrics
from jaxwatch.report.site.scan_charts import scan_charts

Json = dict[str, Any]


def timeline_data(timeline: Timeline) -> Json:
    rows = _sorted(timeline.rows)
    position = {column.commit: index for index, column in enumerate(timeline.columns)}
    titles = _distinct_titles(rows)
    return {
        "place": links.place_of(timeline),
        "backend": timeline.backend,
        "isReleases": timeline.line == Line.RELEASES.value,
        "isSteady": timeline.is_steady,
        "hardware": timeline.hardware,
        "compareUrl": f"{GITHUB_URL}/compare/",
        "unmistakable": UNMISTAKABLE.ratio,
        "metrics": {m: _metric(m, unit) for m, unit in {r.metric: r.unit for r in rows}.items()},
        "columns": [_column(timeline, column) for column in timeline.columns],
        "rows": [_row(timeline, row, titles[row.benchmark], position) for row in rows],
        "changes": list(_changes(timeline, rows, position)),
        "charts": list(scan_charts(rows)),
        "drift": timeline.drift and _drift(timeline.drift, position),
    }


def _drift(drift: Drift, position: Mapping[str, int]) -> Json:
    curves = []
    for metric, readings in drift.seconds.items():
        median = statistics.median(seconds for _, seconds in readings)
        ratios = [(position[commit], seconds / median) for commit, seconds in readings]
        title, _ = metrics.describe(metric)
        curves.append({"metric": metric, "title": title, "median": median, "ratios": ratios})
    return {"release": drift.release, "curves": curves}


def _sorted(rows: Sequence[Row]) -> list[Row]:
    """By metric and benchmark, with each frozen row under the row that replaced it."""
    first_seen = {name: i for i, name in enumerate(dict.fromkeys(row.name for row in rows))}
    return sorted(
        rows,
        key=lambda r: (metrics.rank(r.metric), r.metric, r.benchmark, first_seen[r.name], r.age),
    )


def _distinct_titles(rows: Sequence[Row]) -> dict[str, str]:
    """A short title gives way to the full name where two benchmarks of one metric share it."""
    newest = {row.benchmark: row for row in reversed(rows)}
    uses = Counter((row.title, row.metric) for row in newest.values())
    return {name: r.title if uses[r.title, r.metric] == 1 else name for name, r in newest.items()}


def _metric(metric: str, unit: str) -> Json:
    title, definition = metrics.describe(metric)
    return {
        "title": title,
        "definition": definition,
        "unit": unit,
        "isExact": is_exact(metric),
        "close": dataclasses.asdict(threshold_for(metric, same_jaxlib=True)),
        "wide": dataclasses.asdict(threshold_for(metric, same_jaxlib=False)),
    }


def _column(timeline: Timeline, column: Column) -> Json:
    upstream = links.upstream_name(timeline, column)
    return {
        "label": column.label,
        "name": column.name,
        "subject": column.subject,
        "date": f"{datetime.fromtimestamp(column.time, UTC):%Y-%m-%d}",
        "packages": column.packages,
        "installFailure": column.install_failure,
        "upstream": upstream,
        "url": upstream and links.upstream_url(upstream),
    }


def _row(timeline: Timeline, row: Row, title: str, position: Mapping[str, int]) -> Json:
    return {
        "name": row.name,
        "benchmark": row.benchmark,
        "version": row.version,
        "title": title,
        "params": ", ".join(f"{name}={_unquoted(value)}" for name, value in row.params),
        "metric": row.metric,
        "unit": row.unit,
        "age": row.age,
        "isInSuite": row.is_in_suite,
        "values": [_cell(row.values[c]) if c in row.values else None for c in position],
        "failures": {position[commit]: reason for commit, reason in row.failures.items()},
        "graph": links.asv_graph(timeline, row),
        "tier": links.tier_setting(row),
        "bench": links.bench_option(row),
    }


def _unquoted(value: str) -> str:
    return value[1:-1] if value.startswith("'") and value.endswith("'") else value


def _cell(value: float | None) -> float | str:
    return "failed" if value is None else "skipped" if math.isnan(value) else value


def _changes(
    timeline: Timeline, rows: Sequence[Row], position: Mapping[str, int]
) -> Iterator[Json]:
    newer_rows: dict[str, list[Row]] = defaultdict(list)
    for index, row in enumerate(rows):
        for change, phase in row.changes:
            step = change.judged.step
            ends = (step.before.commit, step.after.commit)
            # Once a newer version has values at both ends, its account is the one to list.
            is_replaced = any(_has_values(newer, ends) for newer in newer_rows[row.name])
            yield {
                "row": index,
                "phase": phase,
                "isReplaced": is_replaced,
                **_change(change, timeline.is_steady, position),
            }
        newer_rows[row.name].append(row)


def _has_values(row: Row, commits: Sequence[str]) -> bool:
    return not any(isinstance(_cell(row.values.get(commit)), str) for commit in commits)


def _change(change: Change, is_steady: bool, position: Mapping[str, int]) -> Json:
    judged, check = change.judged, change.judged.confirmation
    data: Json = {
        "from": position[judged.step.before.commit],
        "to": position[judged.step.after.commit],
        "isWorse": is_worse(judged.step),
        "shape": change.shape,
        "evidence": judged.evidence,
        "isTrusted": judged.is_trusted(is_steady),
        "cause": judged.cause,
    }
    if change.until:
        data |= {"status": change.status, "until": position[change.until.commit]}
    if check and check.ratio is not None and judged.evidence != "exact":
        data["paired"] = {"values": judged.values, **_paired(check, judged.other_hardware)}
    if left := change.remainder:
        data["remainder"] = _paired(left.finding, left.other_hardware)
    if judged.blame:
        data["blame"] = judged.blame.evidence
    return data


def _paired(finding: Finding, other_hardware: str | None) -> Json:
    return {
        "ratio": finding.ratio,
        "interval": finding.interval,
        "pairs": finding.pairs,
        "otherHardware": other_hardware,
    }
