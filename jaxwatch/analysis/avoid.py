"""Which releases to stay away from."""

from collections.abc import Iterator, Sequence

from jaxwatch.analysis.answer import FAILURES, BadSpan, Change, Curve
from jaxwatch.analysis.attribution import LITTLE
from jaxwatch.analysis.thresholds import threshold_for

# What a user waits or pays for. A phase counts through the first call that it is part of.
FELT = ("run_time", "first_call_time", "temp_bytes", "peak_rss_bytes", "peak_device_bytes")
BAD_RATIO = 2.0


def bad_spans(
    labels: Sequence[str], changes: Sequence[Change], curves: Sequence[Curve]
) -> Iterator[BadSpan]:
    """From each failure or doubled cost, to the last release before it is undone."""
    covered: set[tuple[str, str, str]] = set()
    for change in changes:
        is_costly = change.metric in FELT and (change.ratio or 0.0) >= BAD_RATIO
        key = (change.case, change.metric, change.after.label)
        if change.kind in FAILURES or (is_costly and key not in covered):
            start = labels.index(change.after.label)
            end = next(
                (
                    i
                    for i in range(start + 1, len(labels))
                    if _ends(change, labels[i], changes, curves)
                ),
                len(labels),
            )
            covered |= {(change.case, change.metric, label) for label in labels[start:end]}
            yield BadSpan(labels[start], labels[end - 1], end == len(labels), change)
        elif is_costly and (fix := _next_fix(change, changes)):  # A spike within a bad span.
            last = labels[labels.index(fix.after.label) - 1]
            yield BadSpan(change.after.label, last, False, change)


def _ends(start: Change, label: str, changes: Sequence[Change], curves: Sequence[Curve]) -> bool:
    here = [c for c in changes if _is_same_series(c, start) and c.after.label == label]
    if not start.finding:
        return bool(here)
    usual = start.finding.before or 0.0
    if any(_undoes(change, start) for change in here):
        return True
    # It may also have crept back, by steps too small to list.
    (curve,) = (c for c in curves if (c.case, c.metric) == (start.case, start.metric))
    value = curve.values.get(label)
    return value is not None and value <= usual * threshold_for(start.metric, False).ratio


def _next_fix(start: Change, changes: Sequence[Change]) -> Change | None:
    later = [c for c in changes[changes.index(start) + 1 :] if _is_same_series(c, start)]
    return next((c for c in later if _undoes(c, start)), None)


def _undoes(change: Change, start: Change) -> bool:
    """All but a factor of two, or of a very large regression all but its fourth root."""
    if change.kind != "improvement" or not (change.finding and start.finding):
        return False
    usual, worst = start.finding.before or 0.0, start.finding.after or 0.0
    allowed = max(usual * BAD_RATIO, usual ** (1 - LITTLE) * worst**LITTLE)
    return (change.finding.after or 0.0) <= allowed


def _is_same_series(one: Change, other: Change) -> bool:
    return (one.case, one.metric) == (other.case, other.metric)
