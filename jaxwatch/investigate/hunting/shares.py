"""Says how much of what users run has moved, from the programs that were drawn blindly."""

import statistics
from collections.abc import Sequence

from jaxwatch.investigate.hunting.glances import THRESHOLDS, Glance
from jaxwatch.store.hunts import Estimate, Shares

_TAIL = 0.025
_FEWEST_PROGRAMS = 6  # A median of fewer has no such interval.


def shares_of(glances: Sequence[Glance]) -> dict[str, Shares]:
    """Return the shares for each metric that enough programs gave on both sides."""
    found = {}
    for metric in THRESHOLDS:
        ratios = [each.ratio(metric) for each in glances if metric in each.values]
        if len(ratios) >= _FEWEST_PROGRAMS:
            moved = [each.ratio(metric) for each in glances if metric in each.moved]
            worse = sum(ratio > 1 for ratio in moved)
            found[metric] = Shares(
                len(ratios),
                _share(worse, len(ratios)),
                _share(len(moved) - worse, len(ratios)),
                _median(sorted(ratios)),
            )
    return found


def _share(count: int, total: int) -> Estimate:
    from scipy import stats  # It takes a second to import, which other commands must not pay.

    low, high = stats.binomtest(count, total).proportion_ci(1 - 2 * _TAIL, "exact")
    return Estimate(count / total, (float(low), float(high)))


def _median(ordered: Sequence[float]) -> Estimate:
    """The interval is between two of the values."""
    from scipy import stats

    outside = max(int(stats.binom.ppf(_TAIL, len(ordered), 0.5)) - 1, 0)
    return Estimate(statistics.median(ordered), (ordered[outside], ordered[-1 - outside]))
