"""Made-up series, for the shapes that no real history is sure to have."""

import functools
import math

from packaging.version import Version

from jaxwatch.analysis.levels import levels_of
from jaxwatch.analysis.links import Link
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.metrics import metric_named
from jaxwatch.model import Build, Cause, Comparison, Line, Reading, Revision, Series
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import Row, Timeline


@functools.cache
def release(number):
    """Its commit is its number."""
    revision = Revision(Line.RELEASES, str(number), Version(f"0.{number}"))
    return Build(revision, packages={"jaxlib": f"0.{number}"})


def series_of(metric, name="series", workload="case"):
    unit = "seconds" if metric.endswith("_time") else "characters"
    return Series(name, workload, metric_named(metric), unit, "", "v1", name)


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


def link(base, head, ratio, error=0.02, hardware="A", before=1.0, **details):
    """Twelve pairs, whose logarithm has about that standard error."""
    verdict = "regression" if ratio >= 1.25 else "improvement" if ratio <= 0.8 else "unchanged"
    fields = {"verdict": verdict, "pairs": 12, "phase": None, "cause": Cause()} | details
    interval = (ratio * math.exp(-1.96 * error), ratio * math.exp(1.96 * error))
    ends = (str(base), str(head))
    values = {"before": before, "after": before * ratio, "ratio": ratio, "interval": interval}
    return Link(*ends, **values, hardware=hardware, **fields)


def chain(*ratios, **details):
    """From each release to the next. None leaves two without pairs."""
    return [link(i, i + 1, ratio, **details) for i, ratio in enumerate(ratios) if ratio]


def stored_on(**machines):
    """For each machine, its values in order, or by release."""
    return {
        name: {
            reading.build.commit: reading
            for i, reading in enumerate(readings_of([own.get(i, 0) for i in range(max(own) + 1)]))
            if i in own
        }
        for name, values in machines.items()
        if (own := values if isinstance(values, dict) else dict(enumerate(values)))
    }


def row_of(name, metric, values, links=(), unsteady=(), workload="case", **others):
    """The values are those of the machine 'box'. `others` are further machines'."""
    series, stored = series_of(metric, name, workload), stored_on(box=values, **others)
    count = 1 + max((int(commit) for own in stored.values() for commit in own), default=0)
    levels = levels_of(series, [release(i) for i in range(count)], stored, links, unsteady)
    return Row(series, {"param_names": []}, 0, True, stored, SeriesHistory(levels))


def timeline_of(rows):
    commits = sorted({c for row in rows for own in row.stored.values() for c in own}, key=int)
    header = {"env_name": "jaxwatch", "params": {"machine": "box", "cpu": "A", "arch": "x"}}
    results = [Result({**header, "commit_hash": commit}) for commit in commits]
    builds = [release(int(commit)) for commit in commits]
    return Timeline(Line.RELEASES, builds, results, dict.fromkeys(commits, (0, "")), rows)
