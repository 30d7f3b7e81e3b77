"""What `jaxwatch regressions --json` prints. docs/record.md gives the keys."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from jaxwatch.model import Comparison
from jaxwatch.report.regressions.advice import attempts_on
from jaxwatch.report.regressions.coverage import Benchmarks, conclusion_on
from jaxwatch.report.regressions.listing import Case, Entry
from jaxwatch.report.site.links import short_place
from jaxwatch.store.confirmations import ComparisonJson
from jaxwatch.store.timelines import Timeline

Json = dict[str, Any]


def as_json(
    entries: Sequence[Entry], timelines: Sequence[Timeline], benchmarks: Benchmarks
) -> Json:
    conclusion = conclusion_on(entries, timelines, benchmarks)
    return {
        "format": 1,
        "verdict": conclusion.verdict,
        "not_compared": [{"what": each.what, "why": each.why} for each in conclusion.not_compared],
        "regressions": [_entry(entry, benchmarks) for entry in entries],
        "disagreements": [
            short_place(timeline)
            | {"benchmark": each.series.name, "base": each.base.label, "head": each.head.label}
            | {"ratios": {hardware: _finite(ratio) for hardware, ratio in each.ratios.items()}}
            for timeline in timelines
            for each in timeline.disagreements()
        ],
    }


def _entry(entry: Entry, benchmarks: Benchmarks) -> Json:
    cases = [_case(case, benchmarks) for case in entry]
    operations = {name for case in cases for name in case["operations"] or ()}
    return {
        **short_place(entry[0].timeline),
        **cases[0],
        "operations": sorted(operations) or None,
        "command": entry[0].command,
        "cases": cases,
        "explanation": next(filter(None, map(_explanation, entry)), None),
    }


def _explanation(case: Case) -> Json | None:
    """Return a series' first explanation, with the workarounds that were found later too."""
    if not (attempts := attempts_on(case)):
        return None
    workarounds = tuple(each for attempt in attempts for each in attempt.told.workarounds)
    told = replace(attempts[-1].told, workarounds=workarounds)
    return {"benchmark": case.start.series.name} | asdict(told)


def _case(case: Case, benchmarks: Benchmarks) -> Json:
    start, regression = case.start, case.regression
    return {
        "benchmark": start.series.name,
        "metric": start.metric.name,
        "unit": start.series.unit,
        "operations": benchmarks.get(start.series.benchmark, {}).get("operations"),
        "status": regression.status,
        "indicator": case.is_indicator,
        "shape": regression.shape,
        "until": case.until.label,
        "cause": start.cause.layer,
        "library": start.cause.library,
        "cause_evidence": start.cause.evidence,
        "commit": case.commit,
        "start": _comparison(start),
        "left": regression.left and _comparison(regression.left),
        "mended": regression.mended and _comparison(regression.mended),
        "on_main": case.on_main and _comparison(case.on_main.step),
    }


def _comparison(found: Comparison) -> Json:
    """Return a comparison as the gate's report has it, with its revisions and its evidence."""
    return asdict(ComparisonJson.of(found)) | {
        "base": found.base.label,
        "head": found.head.label,
        "verdict": found.verdict,
        "evidence": found.evidence,
        "ratio": _finite(found.ratio),
    }


def _finite(ratio: float | None) -> float | None:
    """JSON has no infinity, which is the ratio of growth from 0."""
    return ratio if ratio is not None and math.isfinite(ratio) else None
