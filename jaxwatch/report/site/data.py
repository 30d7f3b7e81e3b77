"""A timeline as the JSON that the overview's scripts draw. Rows and columns go by position."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from jaxwatch.builds.upstream import GITHUB_URL
from jaxwatch.metrics import Metric
from jaxwatch.model import Build, Comparison, Line, Regression
from jaxwatch.report.numbers import format_value
from jaxwatch.report.site import links
from jaxwatch.report.site.scan_charts import scan_charts
from jaxwatch.store.timelines import Row, Timeline

Json = dict[str, Any]


def timeline_data(timeline: Timeline) -> Json:
    rows = in_drawing_order(timeline.rows)
    position = {build.commit: index for index, build in enumerate(timeline.builds)}
    titles, units = _distinct_titles(rows), {row.series.metric: row.series.unit for row in rows}
    changes = list(_changes(timeline, rows, position))
    numbers = {id(regression): number for number, (_, regression) in enumerate(changes)}
    failures = {each.commit: each.notes.get("install_failure") for each in timeline.results}
    return {
        "place": links.place_of(timeline),
        "backend": timeline.backend,
        "isReleases": timeline.line is Line.RELEASES,
        "machines": list(_machines(timeline)),
        "compareUrl": f"{GITHUB_URL}/compare/",
        "metrics": {metric.name: _metric(metric, unit) for metric, unit in units.items()},
        "columns": [_column(timeline, build, failures[build.commit]) for build in timeline.builds],
        "rows": (_row(timeline, row, titles[row.series.benchmark], position) for row in rows),
        "changes": [data for data, _ in changes],
        "regressions": [
            [numbers[id(case)] for case in each.cases] for each in timeline.regressions()
        ],
        "disagreements": [
            {"row": index, "from": position[each.base.commit], "to": position[each.head.commit]}
            | {"ratios": each.ratios}
            for index, row in enumerate(rows)
            for each in row.levels.disagreements()
        ],
        "charts": list(scan_charts(rows)),
    }


def _machines(timeline: Timeline) -> Iterator[Json]:
    counts = Counter(result.machine for result in timeline.results)
    described = {result.machine: result.header["params"] for result in timeline.results}
    for name, count in counts.items():
        hardware = {key: str(value) for key, value in described[name].items() if key != "machine"}
        yield {"name": name, "count": count, "hardware": hardware}


def in_drawing_order(rows: Sequence[Row]) -> list[Row]:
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


def _column(timeline: Timeline, build: Build, failure: str | None) -> Json:
    upstream, (time, subject) = links.upstream_name(build.revision), timeline.commits[build.commit]
    return {
        "label": build.label,
        "name": build.revision.name,
        "subject": "" if build.revision.release else subject,
        "date": f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}",
        "packages": build.packages,
        "installFailure": None if build.packages else failure,
        "upstream": upstream,
        "url": upstream and links.upstream_url(upstream),
    }


def _row(timeline: Timeline, row: Row, title: str, position: Mapping[str, int]) -> Json:
    series = row.series
    cells, notes = _cells(row, position)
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
        "values": cells,
        "notes": notes,
        "scale": row.levels.scale,
        "stored": {
            machine: {
                position[commit]: _rounded(r.value)
                for commit, r in own.items()
                if r.value is not None
            }
            for machine, own in row.stored.items()
            if len(row.stored) > 1 or not series.metric.is_exact
        },
        "graph": links.asv_graph(timeline, row),
        "tier": links.tier_setting(series),
        "bench": links.bench_option(series),
    }


def _unquoted(value: str) -> str:
    return value[1:-1] if value.startswith("'") and value.endswith("'") else value


def _cells(
    row: Row, position: Mapping[str, int]
) -> tuple[list[float | str | None], dict[int, str]]:
    """A value, or a word for why there is none. And by position, what else there is to say."""
    cells: list[float | str | None] = [None] * len(position)
    notes, levels = {}, row.levels
    for readings in reversed(list(row.stored.values())):
        for commit, reading in readings.items():
            cells[position[commit]] = "failed" if reading.failure else "skipped"
            if reading.reason:
                notes[position[commit]] = reading.reason
    for build, value, is_on_scale in zip(
        levels.points, levels.values.tolist(), levels.is_on_scale.tolist(), strict=True
    ):
        notes.pop(at := position[build.commit], None)
        cells[at] = _rounded(value) if is_on_scale else "apart"
        if not is_on_scale:
            notes[at] = f"{format_value(value, row.series.unit)} on another machine"
    return cells, notes


def _rounded(value: float) -> float:
    """A count stays whole."""
    return int(value) if float(value).is_integer() else float(f"{value:.6g}")


def _changes(
    timeline: Timeline, rows: Sequence[Row], position: Mapping[str, int]
) -> Iterator[tuple[Json, Regression | None]]:
    for index, row in enumerate(rows):
        for change, regression in row.history.changes():
            data = _comparison(change, position) | {
                "row": index,
                "phase": timeline.phase_of(change, row),
                "isReplaced": timeline.is_replaced(change, row),
                "shape": regression.shape if regression else "step",
                "cause": change.cause.layer,
                "blame": change.cause.evidence,
                "culprit": change.cause.commit,
            }
            if regression:
                data |= {"status": regression.status, "until": position[regression.until.commit]}
                for key, found in (("left", regression.left), ("mended", regression.mended)):
                    data[key] = found and _comparison(found, position)
            yield data, regression


def _comparison(found: Comparison, position: Mapping[str, int]) -> Json:
    return {
        "from": position[found.base.commit],
        "to": position[found.head.commit],
        "verdict": found.verdict,
        "evidence": found.evidence,
        "values": [_rounded(value) for value in found.values],
        "ratio": found.ratio,
        "interval": found.interval,
        "pairs": found.pairs,
        "hardware": found.hardware,
    }
