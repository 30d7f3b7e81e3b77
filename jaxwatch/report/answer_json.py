"""An answer as JSON. docs/cases.md gives the format, to which keys are only ever added."""

import dataclasses
import json
import math
from typing import Any

from jaxwatch.analysis import growth
from jaxwatch.analysis.answer import Answer, Change, Curve
from jaxwatch.analysis.findings import Finding
from jaxwatch.report.answer_words import headline


def dump(answer: Answer, plot: str | None) -> str:
    content = {
        "summary": headline(answer),
        "changes": [_change(change) for change in answer.changes],
        "revisions": [
            {"name": point.name, "packages": point.packages, "env": point.settings}
            for point in answer.points
        ],
        "metrics": [
            {"case": f.case, "metric": f.metric, "outcome": f.kind, **_values(f)}
            for f in answer.findings
        ],
        "curves": [_curve(curve) for curve in answer.curves],
        "avoid": [
            {
                "case": span.change.case,
                "metric": span.change.metric,
                "first": span.first,
                "last": span.last,
                "open": span.is_open,
            }
            for span in answer.avoid
        ],
        "notes": answer.notes,
        "plot": plot,
    }
    return json.dumps(content, indent=1, allow_nan=False)


def dump_error(message: str) -> str:
    return json.dumps({"changes": [], "error": message}, indent=1)


def _change(change: Change) -> dict[str, Any]:
    return {
        "case": change.case,
        "metric": change.metric,
        "before": change.before.name,
        "after": change.after.name,
        "kind": change.kind,
        **_values(change.finding),
        "reason": change.reason or None,
        "cause": change.blame.layer,
        "evidence": change.blame.evidence or None,
        "jaxlibs": [point.packages["jaxlib"] for point in (change.before, change.after)],
        "commit": change.commit,
        "suspects": change.suspects,
        "hlo": dataclasses.asdict(change.hlo) if change.hlo else None,
    }


def _values(finding: Finding | None) -> dict[str, Any]:
    if finding is None:
        return dict.fromkeys(("ratio", "interval", "values", "unit"))
    return {
        "ratio": None if finding.ratio == math.inf else finding.ratio,
        "interval": finding.interval,
        "values": [finding.before, finding.after],
        "unit": finding.unit,
    }


def _curve(curve: Curve) -> dict[str, Any]:
    order = None if curve.exponent is None else growth.order_of(curve.exponent)
    return {**dataclasses.asdict(curve), "revision": curve.revision or None, "growth": order}
