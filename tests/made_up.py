"""Made-up series, for the shapes that no real history is sure to have."""

import math

from packaging.version import Version

from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.metrics import metric_named
from jaxwatch.model import Build, Cause, Comparison, Line, Reading, Revision, Series
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import Row, Timeline


def release(number):
    """Its commit is its number."""
    revision = Revision(Line.RELEASES, str(number), Version(f"0.{number}"))
    return Build(revision, packages={"jaxlib": f"0.{number}"})


def series_of(metric, name="series"):
    unit = "seconds" if metric.endswith("_time") else "characters"
    return Series(name, "case", metric_named(metric), unit, "", "v1", name)


def readings_of(values):
    """None is a failure, and NaN a skip."""
    return [
        Reading(
            release(i), None if v is None or math.isnan(v) else v, "error" if v is None else None
        )
        for i, v in enumerate(values)
    ]


def paired(series, base, head, before, after, **details):
    ratio = after / before
    verdict = "regression" if ratio >= 1.25 else "improvement" if ratio <= 0.8 else "unchanged"
    return Comparison(series, base, head, verdict, before, after, ratio, None, 12, **details)


def history_of(
    values, metric, name="series", verdicts=None, cause=None, other_hardware=None, left=None
):
    """`verdicts` says, by position, whether alternating measurement bore a step out.

    `left` is a later position, and its paired ratio against the value before the first step.
    """
    series, readings, pairs = series_of(metric, name), readings_of(values), {}
    details = {"cause": cause or Cause(), "other_hardware": other_hardware}
    for number, step in enumerate(SeriesHistory(series, readings, {}, True).steps()):
        own = pairs.setdefault(step.base.commit, {})
        is_real = True if cause else (verdicts or {}).get(int(step.head.commit))
        if is_real is not None:
            found = step.values if is_real else (step.before,) * 2
            own[step.head.commit] = paired(series, step.base, step.head, *found, **details)
        if left and not number:
            own[str(left[0])] = paired(series, step.base, release(left[0]), 1, left[1], **details)
    return SeriesHistory(series, readings, pairs, on_steady_machine=True)


def row_of(name, metric, values, **options):
    readings = {reading.build.commit: reading for reading in readings_of(values)}
    history = history_of(values, metric, name, **options)
    return Row(series_of(metric, name), {"param_names": []}, 0, True, readings, history)


def timeline_of(rows, drift=()):
    """`drift` has the reference case's readings, by position."""
    builds = [reading.build for reading in rows[0].readings.values()]
    header = {"env_name": "jaxwatch", "params": {"machine": "box", "cpu": "A"}}
    results = [Result({**header, "commit_hash": build.commit}) for build in builds]
    for position, reading in drift:
        results[position].notes["drift"].append(reading)
    commits = {build.commit: (0, "") for build in builds}
    return Timeline(Line.RELEASES, True, builds, results, commits, rows)
