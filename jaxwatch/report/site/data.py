"""A timeline as the JSON that the overview's scripts draw. Rows and columns go by position."""

import dataclasses
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from jaxwatch.analysis.steps import evidence_for, is_trusted
from jaxwatch.builds.upstream import GITHUB_URL
from jaxwatch.metrics import METRICS, UNMISTAKABLE, Metric
from jaxwatch.model import Build, Comparison, Line, Reading, Regression
from jaxwatch.report.site import links
from jaxwatch.report.site.scan_charts import scan_charts
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import Row, Timeline

Json = dict[str, Any]


def timeline_data(timeline: Timeline) -> Json:
    rows = _sorted(timeline.rows)
    position = {build.commit: index for index, build in enumerate(timeline.builds)}
    titles, units = _distinct_titles(rows), {row.series.metric: row.series.unit for row in rows}
    hardware = [
        {key: str(value) for key, value in result.header["params"].items() if key != "machine"}
        for result in timeline.results
    ]
    return {
        "place": links.place_of(timeline),
        "backend": timeline.backend,
        "isReleases": timeline.line is Line.RELEASES,
        "isSteady": timeline.is_steady,
        "hardware": list({str(each): each for each in hardware}.values()),
        "compareUrl": f"{GITHUB_URL}/compare/",
        "unmistakable": UNMISTAKABLE.ratio,
        "metrics": {metric.name: _metric(metric, unit) for metric, unit in units.items()},
        "columns": [
            _column(timeline, *each) for each in zip(timeline.builds, timeline.results, strict=True)
        ],
        "rows": [_row(timeline, row, titles[row.series.benchmark], position) for row in rows],
        "changes": list(_changes(timeline, rows, position)),
        "charts": list(scan_charts(rows)),
        "drift": _drift(timeline, position),
    }


def _drift(timeline: Timeline, position: Mapping[str, int]) -> Json | None:
    if not (readings := timeline.drift()):
        return None
    curves = []
    for metric in ("run_time", "first_call_time"):
        median = statistics.median(each[metric] for _, each in readings)
        ratios = [(position[commit], each[metric] / median) for commit, each in readings]
        title = METRICS[metric].title
        curves.append({"metric": metric, "title": title, "median": median, "ratios": ratios})
    return {"release": readings[0][1]["release"], "curves": curves}


def _sorted(rows: Sequence[Row]) -> list[Row]:
    """By metric and benchmark, with each frozen row under the row that replaced it."""
    first_seen = {name: i for i, name in enumerate(dict.fromkeys(row.series.name for row in rows))}

    def order(row: Row) -> tuple[Any, ...]:
        series = row.series
        metric = series.metric
        return metric.place, metric.name, series.benchmark, first_seen[series.name], row.age

    return sorted(rows, key=order)


def _distinct_titles(rows: Sequence[Row]) -> dict[str, str]:
    """A short title gives way to the full name where two benchmarks of one metric share it."""
    newest = {row.series.benchmark: (_title(row), row.series.metric) for row in reversed(rows)}
    uses = Counter(newest.values())
    return {name: key[0] if uses[key] == 1 else name for name, key in newest.items()}


def _title(row: Row) -> str:
    """The probe's methods are named for their metric. Any other method's name is needed."""
    parts = row.series.benchmark.split(".")
    shortened = parts[-2:-1] if "metric" in row.benchmark else parts[-2:]
    return row.benchmark.get("pretty_name") or ".".join(shortened or parts)


def _metric(metric: Metric, unit: str) -> Json:
    close, wide = map(dataclasses.asdict, metric.thresholds)
    words = {"title": metric.title, "definition": metric.definition, "unit": unit}
    return {**words, "isExact": metric.is_exact, "close": close, "wide": wide}


def _column(timeline: Timeline, build: Build, result: Result) -> Json:
    upstream, (time, subject) = links.upstream_name(build.revision), timeline.commits[build.commit]
    return {
        "label": build.label,
        "name": build.revision.name,
        "subject": "" if build.revision.release else subject,
        "date": f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}",
        "packages": build.packages,
        "installFailure": result.notes.get("install_failure"),
        "upstream": upstream,
        "url": upstream and links.upstream_url(upstream),
    }


def _row(timeline: Timeline, row: Row, title: str, position: Mapping[str, int]) -> Json:
    series = row.series
    return {
        "name": series.name,
        "benchmark": series.benchmark,
        "version": series.version,
        "title": title,
        "params": ", ".join(f"{name}={_unquoted(value)}" for name, value in row.params().items()),
        "metric": series.metric.name,
        "unit": series.unit,
        "age": row.age,
        "isInSuite": row.is_in_suite,
        "values": [_cell(row.readings.get(commit)) for commit in position],
        "failures": {position[commit]: r.reason for commit, r in row.readings.items() if r.reason},
        "graph": links.asv_graph(timeline, row),
        "tier": links.tier_setting(row),
        "bench": links.bench_option(row),
    }


def _unquoted(value: str) -> str:
    return value[1:-1] if value.startswith("'") and value.endswith("'") else value


def _cell(reading: Reading | None) -> float | str | None:
    if reading is None:
        return None
    return "failed" if reading.failure else "skipped" if reading.value is None else reading.value


def _changes(
    timeline: Timeline, rows: Sequence[Row], position: Mapping[str, int]
) -> Iterator[Json]:
    newer_rows: dict[str, list[Row]] = defaultdict(list)
    for index, row in enumerate(rows):
        for change, regression in row.history.changes():
            ends = (change.base.commit, change.head.commit)
            yield {
                "row": index,
                "phase": timeline.phase_of(change, row),
                # Once a newer version has values at both ends, its account is the one to list.
                "isReplaced": any(_has_values(each, ends) for each in newer_rows[row.series.name]),
                "isTrusted": is_trusted(change, timeline.is_steady),
                **_change(change, regression, position),
            }
        newer_rows[row.series.name].append(row)


def _has_values(row: Row, commits: Sequence[str]) -> bool:
    return all(isinstance(_cell(row.readings.get(commit)), int | float) for commit in commits)


def _change(change: Comparison, regression: Regression | None, position: Mapping[str, int]) -> Json:
    data: Json = {
        "from": position[change.base.commit],
        "to": position[change.head.commit],
        "isWorse": change.verdict == "regression",
        "shape": regression.shape if regression else "step",
        "evidence": evidence_for(change),
        "cause": change.cause.layer,
    }
    if regression:
        data |= {"status": regression.status, "until": position[regression.until.commit]}
    if (check := change.confirmation) and check.ratio is not None and not change.metric.is_exact:
        data["paired"] = {"values": check.values, **_paired(check)}
    if regression and regression.remainder:
        data["remainder"] = _paired(regression.remainder)
    if change.cause.evidence:
        data["blame"] = change.cause.evidence
    return data


def _paired(found: Comparison) -> Json:
    return {
        "ratio": found.ratio,
        "interval": found.interval,
        "pairs": found.pairs,
        "otherHardware": found.other_hardware,
    }
