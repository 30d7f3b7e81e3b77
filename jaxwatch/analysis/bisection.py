"""Halving a range in which some points cannot be measured."""

from collections.abc import Callable


def narrow(
    low: int, high: int, is_in_first_half: Callable[[int, int, int], bool | None]
) -> tuple[int, int]:
    """The closest two measurable points around the change.

    `is_in_first_half(low, middle, high)` answers None where `middle` cannot be measured.
    """
    broken: set[int] = set()
    while candidates := [index for index in range(low + 1, high) if index not in broken]:
        middle = min(candidates, key=lambda index: _preference(index, low, high, broken))
        answer = is_in_first_half(low, middle, high)
        if answer is None:
            broken.add(middle)
        elif answer:
            high = middle
        else:
            low = middle
    return low, high


def _preference(index: int, low: int, high: int, broken: set[int]) -> int:
    # Breakage comes in stretches, so aim for the middle of the widest untried gap.
    walls = [low, high, *(point for point in broken if low < point < high)]
    return -min(abs(index - wall) for wall in walls)
