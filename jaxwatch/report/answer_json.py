"""An answer as JSON. docs/cases.md gives the format, to which keys are only ever added."""

import dataclasses
import json
import math
from collections.abc import Sequence
from typing import Any

from jaxwatch.analysis import growth
from jaxwatch.analysis.seconds import Seconds
from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.model import Build, Comparison
from jaxwatch.probe.redaction import shown
from jaxwatch.probe.sandbox import protections
from jaxwatch.report.answer_words import headline, kind_of, measured
from jaxwatch.report.seconds_words import summed


def dump(answer: Answer, plot: str | None) -> str:
    conclusion, conditions = answer.conclusion, answer.conditions
    content = {
        "verdict": None if answer.question == "scale" else conclusion.verdict,
        "summary": headline(answer),
        "seconds": _seconds(answer.seconds, answer.has_a_trade),
        "changes": [_change(change) for change in conclusion.changes],
        "not_compared": [{"what": each.what, "why": each.why} for each in conclusion.not_compared],
        "revisions": [
            {
                "name": _name(b),
                "packages": {**b.packages, **b.libraries},
                "env": shown(dict(b.settings)),
            }
            for b in answer.builds
        ],
        "metrics": [{**_series(c), "outcome": c.verdict, **_values(c)} for c in measured(answer)],
        "curves": [_curve(curve) for curve in answer.curves],
        "avoid": [
            {
                **_series(regression.start),
                "first": regression.start.head.label,
                "last": answer.last_with(regression).label,
                "open": regression.status == "open",
            }
            for regression in answer.avoid
        ],
        "notes": answer.notes,
        "device": conditions and conditions.backend,
        "protection": conditions and protections.chosen(conditions.sandbox),
        "plot": plot,
        "files": {title.lower(): str(path) for title, path in answer.files.items()},
    }
    return json.dumps(content, indent=1, allow_nan=False)


def dump_error(message: str) -> str:
    return json.dumps(
        {"verdict": "unknown", "changes": [], "not_compared": [], "error": message}, indent=1
    )


def _seconds(workloads: Sequence[Seconds], has_a_trade: bool) -> dict[str, Any] | None:
    """Of several workloads it gives the sums, which have no break-even."""
    if not workloads:
        return None
    only = workloads[0] if len(workloads) == 1 else None
    return {
        "once": summed([each.once for each in workloads]),
        "repeated": summed([each.repeated for each in workloads]),
        "break_even": only.break_even if only and has_a_trade else None,
        "direction": only and only.direction,
        "program": (only and only.program) or None,
        "calls": only and only.calls,
        "accounted": only and only.accounted,
        "sampled": any(each.is_sampled for each in workloads),
    }


def _change(change: Comparison) -> dict[str, Any]:
    told = change.explanation
    return {
        **_series(change),
        "before": _name(change.base),
        "after": _name(change.head),
        "kind": kind_of(change),
        "place": change.series.place or None,
        **(_values(change) if change.is_step else dict.fromkeys(_values(change))),
        "reason": change.reason or None,
        "cause": change.cause.layer,
        "library": change.cause.library,
        "evidence": change.cause.evidence or None,
        "jaxlibs": [change.base.jaxlib, change.head.jaxlib],
        "commit": change.cause.commit,
        "nightly": change.cause.nightly,
        "suspects": change.suspects,
        "hlo": dataclasses.asdict(change.hlo) if change.hlo else None,
        "explanation": list(map(dataclasses.asdict, told.costs)),
        "accounts_for": told.accounts_for,
        "caveat": told.caveat or None,
        "workarounds": list(map(dataclasses.asdict, told.workarounds)),
        "tried": told.tried,
        "fixed_in": told.fixed_in,
        "left": told.left,
        "pin": told.pin,
        "hints": told.hints,
    }


def _name(build: Build) -> str:
    return build.commit if build.revision.kind == "commit" else build.label


def _series(found: Comparison) -> dict[str, str | None]:
    return {"case": found.workload, "program": found.series.program, "metric": found.metric.name}


def _values(found: Comparison) -> dict[str, Any]:
    return {
        "ratio": None if found.ratio == math.inf else found.ratio,
        "interval": found.interval,
        "values": [found.before, found.after],
        "unit": found.series.unit,
    }


def _curve(curve: Curve) -> dict[str, Any]:
    order = None if curve.exponent is None else growth.order_of(curve.exponent)
    return {**dataclasses.asdict(curve), "revision": curve.revision or None, "growth": order}
