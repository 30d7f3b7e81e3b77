"""How much of a change remains when only one layer is exchanged."""

import math
from collections.abc import Sequence
from typing import Literal

from jaxwatch.analysis import paired
from jaxwatch.model import Pair

Share = Literal["all", "part", "none"]

PAIR_COUNTS = (5, 8, 12, 16)  # The numbers of pairs after which a share is judged.
# Shares of the change's logarithm.
MOST, LITTLE = 0.75, 0.25
_MARGIN = 0.25  # How far the interval may reach past them.


def exact_share(whole: Pair, remaining: Pair) -> Share:
    # Plus one, because a count may start from 0.
    part, total = (math.log((new + 1) / (old + 1)) for old, new in (remaining, whole))
    return "all" if part / total >= MOST else "none" if part / total <= LITTLE else "part"


def is_large_enough(whole: Pair, part: Pair) -> bool:
    """A tiny part of a call can change by the same ratio as the call, and not be its cause."""
    return (part[1] - part[0]) / (whole[1] - whole[0]) >= LITTLE


def timed_share(whole_ratio: float, pairs: Sequence[Pair]) -> Share | None:
    """How much of a timed change the pairs show, or None while they do not decide it."""
    if len(pairs) not in PAIR_COUNTS:
        return None
    found = paired.estimate(pairs)
    low, share, high = sorted(
        math.log(ratio) / math.log(whole_ratio) for ratio in (found.ratio, *found.interval)
    )
    if share >= MOST and low > MOST - _MARGIN:
        return "all"
    if share <= LITTLE and high < LITTLE + _MARGIN:
        return "none"
    return "part" if len(pairs) > PAIR_COUNTS[0] and low > LITTLE and high < MOST else None
