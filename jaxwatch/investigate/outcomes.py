"""What it means when a measurement gives no value."""

import functools
import logging

from jaxwatch.analysis.findings import Finding, Kind
from jaxwatch.investigate.subjects import Subject
from jaxwatch.probe.client import Outcome, ProbeFailure

log = logging.getLogger(__name__)


def value_in(outcome: Outcome, metric: str) -> float | None:
    return outcome.get(metric) if isinstance(outcome, dict) else None


def judge_outcomes(subject: Subject, metric: str, before: Outcome, after: Outcome) -> Finding:
    """The finding where at least one side gave no value."""
    old, new = value_in(before, metric), value_in(after, metric)
    kind: Kind
    if isinstance(after, ProbeFailure):
        new_failure = "error" if after.kind == "bad_case" else after.kind
        kind = "still_failing" if isinstance(before, ProbeFailure) else new_failure
        _log_once(subject.name, f"{after.details}\n{after}".strip())
    elif new is None:
        kind = "skipped" if old is None else "now_skipped"
    else:
        kind = "fixed" if isinstance(before, ProbeFailure) else "new"
    reason = next((str(side) for side in (after, before) if isinstance(side, Exception)), "")
    return subject.finding(metric, kind, before=old, after=new, reason=reason)


@functools.cache
def _log_once(case: str, details: str) -> None:
    log.warning("%s failed:\n%s", case, details)
