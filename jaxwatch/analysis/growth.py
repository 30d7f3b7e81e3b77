"""How a cost grows with the size of the problem."""

import itertools
import math
import statistics
from collections.abc import Mapping

from jaxwatch.metrics import Metric

# Fixed costs hide the growth at small sizes, so the fit takes the largest ones over this span.
FITTED_SPAN = 8
MIN_POINTS = 3
_NAMES = {0: "constant", 1: "linear", 2: "quadratic", 3: "cubic"}
_NEAR = 0.35  # Caches add a few tenths to a timing's exponent.


def exponent(metric: Metric, values: Mapping[int, float]) -> float | None:
    """The k of size**k, as the median slope on log axes. None with too little to go by."""
    floor = 0.0
    if metric.noise == "memory" and values:  # The compiler's own memory is no part of the growth.
        baseline, floor = min(values.values()), metric.threshold(same_jaxlib=False).difference
        values = {size: value - baseline for size, value in values.items()}
    points = sorted((size, value) for size, value in values.items() if value > floor)
    if len(points) < MIN_POINTS:
        return None
    count = max(MIN_POINTS, sum(size * FITTED_SPAN >= points[-1][0] for size, _ in points))
    return statistics.median(
        math.log(b / a) / math.log(large / small)
        for (small, a), (large, b) in itertools.combinations(points[-count:], 2)
    )


def order_of(power: float) -> str:
    if abs(power - round(power)) <= _NEAR and round(power) in _NAMES:
        return _NAMES[round(power)]
    lower, upper = _NAMES.get(math.floor(power)), _NAMES.get(math.ceil(power))
    if lower and upper:
        return f"between {lower} and {upper}"
    return "falling" if power < 0 else "faster than cubic"
