"""The verdict on pairs of timings, each pair taken back to back on the two sides.

Wilcoxon's signed-rank test on the pairs' log ratios. If both sides are the same, a ratio and its
inverse are equally likely whatever the noise looks like, and that is all the test assumes.
"""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from jaxwatch.metrics import Threshold
from jaxwatch.model import Pair

Outcome = Literal["regression", "improvement", "unchanged", "unconfirmed"]

# The chance that one comparison of identical code confirms any regression, over all benchmarks.
FALSE_ALARM_RATE = 0.01
# The numbers of pairs after which the data are judged. The first two can only clear a benchmark.
CLEARING_COUNTS = (5, 8)
CONFIRMING_COUNTS = (12, 16, 24, 32, 48)
# Where a pair is costly, so many settle a change that each of them shows as large. They also clear
# a series that shows less than this share of the threshold.
SCREENING_SHARE = 0.75
FEW_PAIRS, TWOFOLD = 4, Threshold(2.0)
# A short timing can sit at either of two speeds for a whole process, up to 5 times apart.
LARGE_IN_TIME = (Threshold(2.0, 0.1), Threshold(10.0, 0.005))
# Such a timing has the slower speed on one given side in so many pairs once in 4,096 times at most.
_SCREENED_PAIRS, _PLAIN = 6, Threshold(1.25)
# A benchmark is cleared once a change of twice the threshold is this unlikely.
MISS_RATE = 0.04
_SPIKY_SHARE = 1 / 8
_INTERVAL_TAIL = 0.025
_TINY = 1e-12


@dataclass(frozen=True)
class Estimate:
    """The two medians, and the Hodges-Lehmann estimate of the ratio."""

    before: float
    after: float
    ratio: float
    interval: tuple[float, float]  # 95%, or the whole range of fewer than 6 pairs.
    pairs: int


def estimate(pairs: Sequence[Pair]) -> Estimate:
    averages = _walsh_averages(pairs)
    low, high = _bounds(averages, len(pairs), _INTERVAL_TAIL) or (averages[0], averages[-1])
    before, after = (statistics.median(side) for side in zip(*pairs, strict=True))
    ratio = math.exp(statistics.median(averages))
    return Estimate(before, after, ratio, (math.exp(low), math.exp(high)), len(pairs))


def judge(pairs: Sequence[Pair], threshold: Threshold, tests: int) -> Outcome | None:
    """The outcome, or None if more pairs are needed. `tests` counts all benchmarks in the run."""
    count = len(pairs)
    confirming = confirming_counts(tests)
    if count not in CLEARING_COUNTS + confirming:
        return None
    averages = _walsh_averages(pairs)
    before = max(statistics.median(before for before, _ in pairs), _TINY)
    is_large = threshold.is_met(before, before * math.exp(statistics.median(averages)))
    if is_large and count in confirming:
        sure = _bounds(averages, count, _level(tests))
        if sure and (sure[0] > 0 or sure[1] < 0):
            return "regression" if sure[0] > 0 else "improvement"
    if not is_large:
        double = Threshold(2 * threshold.ratio - 1, 2 * threshold.difference)
        likely = _bounds(averages, count, MISS_RATE)
        if likely and not any(double.is_met(before, before * math.exp(end)) for end in likely):
            return "unchanged"
    if count == CONFIRMING_COUNTS[-1]:
        is_wide = any(TWOFOLD.is_met(1, end) for end in estimate(pairs).interval)
        is_wide = is_wide and threshold.is_met(before, 2 * before)  # Or even that would not count.
        return "unconfirmed" if is_large or is_wide else "unchanged"
    return None


def judge_few(
    pairs: Sequence[Pair], threshold: Threshold, large: Sequence[Threshold]
) -> Outcome | None:
    """An early outcome, where every pair differs by one of `large`, or they hardly differ."""
    if len(pairs) < FEW_PAIRS:
        return None
    are_large = all(threshold.is_met(*p) and any(each.is_met(*p) for each in large) for p in pairs)
    if are_large and (outcome := _one_way(pairs)):
        return outcome
    return "unchanged" if len(pairs) == FEW_PAIRS and hardly_differ(pairs, threshold) else None


def judge_screened(pairs: Sequence[Pair], threshold: Threshold) -> Outcome | None:
    """An early outcome for what has stood out in other pairs, if each of these shows it again."""
    is_repeated = all(threshold.is_met(*p) and _PLAIN.is_met(*p) for p in pairs)
    return _one_way(pairs) if is_repeated and len(pairs) >= _SCREENED_PAIRS else None


def _one_way(pairs: Sequence[Pair]) -> Outcome | None:
    ways = {before < after for before, after in pairs}
    return None if len(ways) > 1 else "regression" if ways.pop() else "improvement"


def hardly_differ(pairs: Sequence[Pair], threshold: Threshold) -> bool:
    """Whether the estimate from a few pairs stays well under the threshold."""
    nearly = Threshold(threshold.ratio**SCREENING_SHARE, threshold.difference * SCREENING_SHARE)
    found = estimate(pairs)
    before = max(found.before, _TINY)
    return not nearly.is_met(before, before * found.ratio)


def spikes(pairs: Sequence[Pair]) -> list[float]:
    """The ratios of tenfold rises, if they are too many and too one-sided to be noise.

    A median hides a process in five that is fifty times slower, and a user does not miss it.
    """
    ratios = [b / max(a, _TINY) for a, b in pairs if LARGE_IN_TIME[1].is_met(a, b)]
    is_many = len(ratios) >= _SPIKY_SHARE * len(pairs)
    return ratios if is_many and all(ratio > 1 for ratio in ratios) else []


def confirming_counts(tests: int) -> tuple[int, ...]:
    """Among many benchmarks the second count could confirm nothing, so it moves up until it can."""
    first, second, third, *rest = CONFIRMING_COUNTS
    enough = math.ceil(-math.log2(_level(tests)))
    return (first, min(max(second, enough), third), third, *rest)


def next_count(count: int, tests: int) -> int:
    """After how many pairs the data are judged again."""
    counts = (FEW_PAIRS, *CLEARING_COUNTS, *confirming_counts(tests))
    return min((each for each in counts if each > count), default=count)


def _level(tests: int) -> float:
    return FALSE_ALARM_RATE / tests / len(CONFIRMING_COUNTS)


def _walsh_averages(pairs: Sequence[Pair]) -> list[float]:
    logs = [math.log(max(after, _TINY) / max(before, _TINY)) for before, after in pairs]
    return sorted((a + b) / 2 for a, b in itertools.combinations_with_replacement(logs, 2))


def _bounds(averages: Sequence[float], count: int, tail: float) -> tuple[float, float] | None:
    """Bounds on the log ratio, each wrong with a chance of at most `tail`, given enough pairs."""
    rank = sum(chance <= tail for chance in _rank_sum_distribution(count))
    return (averages[rank - 1], averages[-rank]) if rank else None


@functools.cache
def _rank_sum_distribution(count: int) -> list[float]:
    """P(rank sum <= i) under no change. SciPy has the test, but not this for its intervals."""
    ways = [1]
    for rank in range(1, count + 1):
        ways = [a + b for a, b in zip(ways + [0] * rank, [0] * rank + ways, strict=True)]
    return [total / 2**count for total in itertools.accumulate(ways)]
