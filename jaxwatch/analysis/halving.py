"""The halving search of `bisect`, `asv find` and `backfill`, which steps around broken points."""

import itertools
from collections.abc import Callable, Iterable

Gap = tuple[int, int]


def next_point(untried: Iterable[Gap]) -> tuple[int, int] | None:
    """The point to measure next, and the width of its gap. None where no gap has an inside."""
    start, end = max(untried, key=lambda gap: gap[1] - gap[0], default=(0, 0))
    return ((start + end) // 2, end - start) if end - start > 1 else None


def untried_gaps(low: int, high: int, broken: Iterable[int]) -> list[Gap]:
    """Breakage comes in stretches, so the points far from it are the likeliest to run."""
    return list(itertools.pairwise([low, *sorted(p for p in broken if low < p < high), high]))


def narrow(low: int, high: int, is_in_first_half: Callable[[int, int, int], bool | None]) -> Gap:
    """The closest two measurable points around a change.

    `is_in_first_half(low, middle, high)` answers None where `middle` cannot be measured.
    """
    broken: set[int] = set()
    while found := next_point(untried_gaps(low, high, broken)):
        middle = found[0]
        answer = is_in_first_half(low, middle, high)
        if answer is None:
            broken.add(middle)
        elif answer:
            high = middle
        else:
            low = middle
    return low, high
