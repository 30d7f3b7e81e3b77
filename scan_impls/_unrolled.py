from functools import partial

import jax
from jax import lax

from scan_impls._compat import optimization_barrier
from scan_impls._loop import prepare
from scan_impls._steps import Steps, as_rows, block_size, join_rows, slice_rows
from scan_impls._types import Leaves, PyTree, Step

# How many smaller blocks a block calls, and so how many steps lie between two barriers.
FAN_OUT = 8


def unrolled_scan(
    f: Step,
    init: PyTree,
    xs: PyTree = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[PyTree, PyTree]:
    """`lax.scan` with no loop in the compiled program, whatever `unroll` says.

    The lowered text is logarithmic in the length. XLA inlines it all, so the compiled program
    and the time to compile it are still linear. Barriers keep them from growing faster than that,
    from jaxlib 0.11.1 on; before that, XLA on CPU fuses across them.
    """
    loop = prepare(f, init, xs, length, reverse, unroll, always_unrolled=True)
    return loop.run(_nest_blocks, jit=True)


def _nest_blocks(steps: Steps) -> tuple[Leaves, Leaves]:
    # Blocks of one length share one lowered function, and there are O(log n) lengths.
    @partial(jax.jit, static_argnums=0)
    def block(length: int, carry: Leaves, xs: Leaves) -> tuple[Leaves, Leaves]:
        if length == 1:
            carry, y = steps.step(carry, [lax.squeeze(x, [0]) for x in xs])
            return carry, as_rows(y)
        size = block_size(length, FAN_OUT)
        parts = []
        for start in range(0, length, size)[:: -1 if steps.reverse else 1]:
            stop = min(start + size, length)
            carry, ys = block(stop - start, carry, slice_rows(xs, start, stop))
            parts.append(ys)
        result = carry, join_rows(parts, steps.reverse)
        # Without a barrier, XLA copies the whole chain of steps into the fusion of each output.
        return optimization_barrier(result) if size == 1 else result

    return block(steps.length, steps.init, steps.xs)
