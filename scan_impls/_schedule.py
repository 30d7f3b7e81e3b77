"""Chooses which steps of a checkpointed scan keep their carry. Memory is counted in carries."""

import itertools
import math
import operator
from dataclasses import dataclass

# A block of fewer steps saves less than `_tapered` does.
MIN_INNERMOST_STEPS = 4
# The share of memory above the least that a schedule may take to recompute fewer steps.
SPARE_MEMORY = 0.1


@dataclass(frozen=True)
class Blocks:
    """A run of equal blocks, each of which the backward pass recomputes from its first carry."""

    count: int
    size: int  # In steps.
    inside: "Schedule"


# Runs that follow each other. Without any, the steps keep all that their gradients need.
Schedule = tuple[Blocks, ...]


def schedule(length: int, levels: int, kept: float, row: float) -> Schedule:
    """Find a schedule of little memory that runs no step more than `levels` times.

    A step keeps `kept` carries for its gradient, and its row of `xs` is as large as `row` carries.
    """
    # The sum over the levels is least when all keep as much.
    innermost = (length * kept) ** (1 / levels) / kept
    if innermost < MIN_INNERMOST_STEPS and levels == 3:
        return _tapered(length, kept, row)
    sizes = [_even_share(length, innermost)]
    for outer in range(levels - 1, 1, -1):
        blocks = -(-length // sizes[0])
        sizes.insert(0, sizes[0] * _even_share(blocks, blocks ** (1 / outer)))
    return _nested(length, sizes)


def _even_share(total: int, ideal: float) -> int:
    """Round `ideal`, to a divisor of `total` if one is near, since a rest adds code to compile."""
    near = range(math.ceil(ideal / 1.5), int(ideal * 1.5) + 1)
    divisors = [n for n in near if total % n == 0]
    return min(divisors, key=lambda n: abs(n - ideal), default=max(1, round(ideal)))


def _nested(length: int, sizes: list[int]) -> Schedule:
    """Split into blocks of `sizes[0]` steps and a shorter rest, and those by the other sizes."""
    if not sizes or length == 1:
        return ()
    size, *smaller = sizes
    if length <= size:
        return _nested(length, smaller)
    count, rest = divmod(length, size)
    # The rest is a block of its own, because padding would run the step on made-up inputs.
    return tuple(Blocks(n, m, _nested(m, smaller)) for n, m in [(count, size), (1, rest)] if m)


def _tapered(length: int, kept: float, row: float) -> Schedule:
    """Split into large blocks and then small ones, whose steps are recomputed one by one.

    The backward pass is done with the small blocks before it opens a large one, so they share
    memory. That is least with two thirds of the steps in blocks of twice the size. Small blocks of
    one step save a pass, so a short scan takes as many as `SPARE_MEMORY` allows.
    """
    step_cost = 1 + row

    def near(ideal: float) -> range:
        return range(max(1, round(ideal) - 6), round(ideal) + 7)

    def memory(runs: list[tuple[int, int]]) -> float:
        checkpoints = itertools.accumulate(count for count, _ in runs)
        opened = (step_cost * size if size > 1 else row for _, size in runs)
        return kept + max(map(operator.add, checkpoints, opened))

    def run_three_times(runs: list[tuple[int, int]]) -> int:
        return sum(count * size for count, size in runs if size > 1)

    even = _even_share(length, math.sqrt(length / step_cost))
    equal_blocks = [(blocks.count, blocks.size) for blocks in _nested(length, [even])]
    options = [[(length, 1)], equal_blocks or [(length, 1)]]
    ideal = math.sqrt(4 / 3 * length / step_cost)
    counts = near(2 / 3 * length / ideal)
    for count, large, small in itertools.product(counts, near(ideal), near(ideal / 2)):
        rest = length - count * large
        if rest > 0 and rest % small == 0:
            options.append([(count, large), (rest // small, small)])
    limit = (1 + SPARE_MEMORY) * min(map(memory, options))
    affordable = [runs for runs in options if memory(runs) <= limit]
    best = min(affordable, key=lambda runs: (run_three_times(runs), memory(runs)))
    return tuple(Blocks(n, size, _nested(size, [1])) for n, size in best)
