"""Values and ratios as people read them."""

import math

from jaxwatch.model import Comparison, Verdict
from jaxwatch.store.confirmations import ComparisonJson

_PLAINLY_NOT_ONE = math.log(1.02)
_SCALES = {
    "seconds": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")),
}


def format_value(value: float | None, unit: str) -> str:
    if value is None or not math.isfinite(value):
        return "-"
    if scales := _SCALES.get(unit):
        scale, symbol = next((s for s in scales if abs(value) >= 0.9995 * s[0]), scales[-1])
        return f"{value / scale:.3g} {symbol}"
    return f"{value:,.0f}" if value == round(value) else f"{value:.4g}"


def format_ratio(ratio: float | None) -> str:
    if ratio is None:
        return "-"
    if math.isinf(ratio):
        return "from 0"
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:#.3g}x"


def format_change(found: Comparison | ComparisonJson) -> str:
    """The ratio, with its 95% interval where it has one."""
    # JSON has no infinity, so a report that was read back holds no ratio for growth from 0.
    text = format_ratio(math.inf if found.before == 0 and found.after else found.ratio)
    if found.interval:
        low, high = (format_ratio(end).removesuffix("x") for end in found.interval)
        text += f" ({low} to {high})"
    return text


def format_step(found: Comparison) -> str:
    """Both values and their ratio, which growth from 0 does not have."""
    values = " -> ".join(
        format_value(each, found.series.unit) for each in (found.before, found.after)
    )
    return f"{values}, {format_change(found)}" if found.before else values


def format_outcome(verdict: Verdict, found: Comparison | ComparisonJson) -> str:
    """The word for a verdict. A ratio that is plainly not 1 is never called unchanged."""
    low, high = found.interval or (found.ratio or 1.0,) * 2
    is_plain = (low > 1 or high < 1) and abs(math.log(found.ratio or 1.0)) > _PLAINLY_NOT_ONE
    is_far = found.before != found.after and not 0.8 < (found.ratio or 0) < 1.25
    if verdict == "unchanged" and found.before is not None and (is_plain or is_far):
        return "under the threshold"
    return verdict.replace("_", " ")
