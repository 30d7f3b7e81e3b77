"""How large a change must be to count. docs/method.md gives the reasons."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Threshold:
    ratio: float
    difference: float = 0.0

    def is_met(self, before: float, after: float) -> bool:
        """In either direction."""
        low, high = sorted((before, after))
        is_large = high >= low * self.ratio or math.isclose(high, low * self.ratio)
        return high > low and is_large and high - low >= self.difference


COLD_METRICS = ("first_call_time", "trace_time", "lower_time", "compile_time")

# More than one machine drifts: a shared core's speed varies about twofold.
UNMISTAKABLE = Threshold(3.0)

# For a branch against its base on one jaxlib, and for two releases or jaxlibs.
_TEXT = (Threshold(1.02), Threshold(1.5))
_TIMING = (Threshold(1.10), Threshold(1.25))
# Between releases, a phase of a few milliseconds moves all the time, and nobody waits for it.
_COLD = (Threshold(1.10), Threshold(1.25, 0.005))
_MEMORY = (Threshold(1.10, 2_000_000), Threshold(1.25, 4_000_000))
_EXACT = {
    "hlo_chars": _TEXT,
    "stablehlo_chars": _TEXT,
    "python_calls": _TEXT,
    "temp_bytes": (Threshold(1.02, 4_000), Threshold(1.10, 64_000)),
    "compilations": (Threshold(1.0), Threshold(1.5)),
}


def is_exact(metric: str) -> bool:
    """Whether one measurement decides. All others must be confirmed."""
    return metric in _EXACT


def is_memory(metric: str) -> bool:
    return "rss" in metric or metric == "peak_device_bytes"


def threshold_for(metric: str, same_jaxlib: bool, factor: float | None = None) -> Threshold:
    timing = _COLD if metric in COLD_METRICS else _TIMING
    close, wide = _EXACT.get(metric) or (_MEMORY if is_memory(metric) else timing)
    usual = close if same_jaxlib else wide
    return usual if factor is None else Threshold(factor, usual.difference)


def ratio_of(before: float, after: float) -> float:
    if before == after:
        return 1.0
    return after / before if before > 0 else math.inf
