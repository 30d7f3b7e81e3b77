"""Settles a script's series from very few whole runs, where that is safe.

A whole run costs seconds, so a dozen pairs are too many. Instead a change counts if replays of its
programs account for it, or if runs on a quiet machine agree closely on each side and lie far apart
between the two. docs/method.md has the rules in words.
"""

import math
from collections.abc import Sequence

from jaxwatch.analysis import paired, shares
from jaxwatch.analysis.conclusion import FELT
from jaxwatch.metrics import RUN_TIME, WALL_TIME, Threshold
from jaxwatch.model import Comparison, Pair

_ACCOUNTED = 0.7
# How far apart the two sides' nearest runs must lie, with two pairs and with more.
_APART_IN_TWO, _APART = math.log(2.0), math.log(1.2)
_TIMES_THE_SCATTER = 2
_OF_THE_RUN, _OF_THE_CHANGE = 0.05, 0.1  # The shares that are negligible.


def judge(
    so_far: Comparison, threshold: Threshold, is_quiet: bool, settled: Sequence[Comparison]
) -> paired.Outcome | None:
    """The outcome of a series' first pairs, or None. `settled` holds what replays have shown."""
    pairs = so_far.samples
    is_memory = so_far.metric.noise == "memory"
    is_steady = (is_quiet or is_memory) and not any(paired.TWOFOLD.is_met(*p) for p in pairs)
    if is_steady and paired.hardly_differ(pairs, threshold):
        return "unchanged"
    if not so_far.rise or not all((p[0] < p[1]) == (so_far.rise > 0) for p in pairs):
        return None
    outcome: paired.Outcome = "regression" if so_far.rise > 0 else "improvement"
    is_accounted = shares.accounted_for(so_far, outcome, settled) >= _ACCOUNTED
    if not all(threshold.is_met(*p) for p in pairs):
        # More runs would only tell on which side of the threshold a known change lies.
        if is_accounted and is_steady:
            return outcome if threshold.is_met(*so_far.values) else "unchanged"
        return None
    if is_accounted:
        return outcome
    # The calls of one process may all sit at either of two speeds. Compiling does not.
    is_steady_kind = is_memory or so_far.metric.phase not in (None, "run")
    is_felt = is_memory or abs(so_far.rise) >= FELT["seconds"]
    if not ((is_quiet or is_memory) and is_felt and len(pairs) >= (2 if is_steady_kind else 3)):
        return None
    return outcome if _lie_apart(pairs) else None


def is_negligible(so_far: Comparison, whole: Pair) -> bool:
    """Whether a series is too small a part of the run to be worth another run."""
    # Noise may cancel a change in the median of a few pairs, but hardly in each of them.
    rise, series = max(abs(after - before) for before, after in so_far.samples), so_far.series
    rise = abs(so_far.rise) if len(so_far.samples) >= paired.FEW_PAIRS else rise
    if series.unit != "seconds":
        return rise < FELT.get(series.unit, 0)
    if series.metric is RUN_TIME:
        if series.is_loop or so_far.size >= _APART_IN_TWO:
            return False
        rise *= series.calls or 1
    # The whole is no small part of its own change.
    beside = 0 if series.metric is WALL_TIME else _OF_THE_CHANGE * abs(whole[1] - whole[0])
    return rise < max(FELT["seconds"], _OF_THE_RUN * min(whole), beside)


def _lie_apart(pairs: Sequence[Pair]) -> bool:
    low, high = sorted(
        [math.log(max(value, 1e-12)) for value in side] for side in zip(*pairs, strict=True)
    )
    scatter = max(max(side) - min(side) for side in (low, high))
    least = _APART_IN_TWO if len(pairs) == 2 else _APART
    return min(high) - max(low) >= max(least, _TIMES_THE_SCATTER * scatter)
