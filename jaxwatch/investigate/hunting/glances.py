"""What one cheap look has shown of a program on two builds, and what stands out in that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from jaxwatch.metrics import RESULT, STATUS, Threshold
from jaxwatch.model import Pair
from jaxwatch.probe.arrays import rounding

FACTOR = 2.0
# Below these differences, a call is mostly dispatch, and the other two are not worth a search.
# Compiling counts from one kernel's time on, since a real program has hundreds of them.
THRESHOLDS = {
    "run_time": Threshold(FACTOR, 20e-6),
    "compile_time": Threshold(FACTOR, 0.03),
    "temp_bytes": Threshold(FACTOR, 1_000_000),
}
_TIMES = ("run_time", "compile_time")
_SMALLEST_SIZE = 1e-3  # Inputs are about 1. A result that is far smaller may be all rounding.
_BEYOND_DOUBT = 10

Result = Literal["same", "changed", "badly conditioned"]
Outline = Sequence[float]  # Some of a result's values, as the probe's screening gives them.


@dataclass(frozen=True)
class Glance:
    """One program on two builds. It is a hint, which only pairs can confirm."""

    values: dict[str, Pair] = field(default_factory=dict)  # By metric, where both sides gave it.
    failures: tuple[str, str] = ("", "")
    result: Result = "same"
    primitives: tuple[str, ...] = ()

    @property
    def ran(self) -> bool:
        return not any(self.failures)

    @property
    def worse(self) -> list[str]:
        """The metrics in which it stands out for the worse."""
        if self.failures[1] and not self.failures[0]:
            return [STATUS.name]
        return [RESULT.name] * (self.result == "changed") + [
            name for name in self.moved if self.ratio(name) > 1
        ]

    @property
    def moved(self) -> list[str]:
        """The costs that have at least doubled or halved."""
        return [name for name, pair in self.values.items() if THRESHOLDS[name].is_met(*pair)]

    @property
    def needs_another_look(self) -> bool:
        return any(name in _TIMES for name in self.moved)

    def ratio(self, metric: str) -> float:
        """The ratio of a cost. A byte is added to each side, since buffers may be empty."""
        before, after = (value + (metric not in _TIMES) for value in self.values[metric])
        return after / before

    def has_most_of(self, whole: "Glance", metric: str) -> bool:
        """Whether this shows what stands out in another: for a cost, half of its logarithm."""
        if metric not in THRESHOLDS:
            return metric in self.worse
        return metric in self.values and self.ratio(metric) ** 2 >= min(whole.ratio(metric), 100)

    def joined(self, other: "Glance") -> "Glance":
        """Take each side's better value of two looks, since noise only ever adds time."""
        best = {
            name: (min(pair[0], again[0]), min(pair[1], again[1]))
            for name, pair in self.values.items()
            for again in [other.values.get(name, pair)]
        }
        return replace(self, values=best)


def is_beyond_rounding(before: Outline, after: Outline, epsilon: float) -> bool:
    """Whether two results differ by more than another order of summing explains."""
    return distance(after, before) > (rounding(epsilon) if epsilon else 0)


def by_reference(before: Outline, after: Outline, exact: Outline, nudged: Outline) -> Result:
    """Judge two results that differ, by the program's result in double precision.

    `nudged` is that result for inputs which are a few roundings off. The head has changed only if
    it is much further from the truth than the base is, and than such an error can take it.
    """
    excusable = max(distance(before, exact), distance(nudged, exact))
    return "changed" if distance(after, exact) > _BEYOND_DOUBT * excusable else "badly conditioned"


def distance(found: Outline, wanted: Outline) -> float:
    """The error of a result, as a share of the wanted one's size."""
    if len(found) != len(wanted):
        return math.inf
    gaps = [
        0.0 if a == b or (math.isnan(a) and math.isnan(b)) else a - b
        for a, b in zip(found, wanted, strict=True)
    ]
    if not all(map(math.isfinite, gaps)):
        return math.inf
    size = math.hypot(*filter(math.isfinite, wanted)) + _SMALLEST_SIZE * math.sqrt(len(wanted))
    return math.hypot(*gaps) / size
