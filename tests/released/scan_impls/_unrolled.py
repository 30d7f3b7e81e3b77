from functools import partial

import jax
from jax import lax
from jax.tree_util import tree_map

from scan_impls._compat import optimization_barrier
from scan_impls._loop import as_rows, block_size, join_rows, prepare, slice_rows
from scan_impls._types import PyTree, Step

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
    loop = prepare(f, init, xs, length, reverse, unroll)
    if loop.length == 0:
        return loop.result(loop.first_state())

    # Blocks of one length share one lowered function, and there are O(log n) lengths.
    @partial(jax.jit, static_argnums=0)
    def block(steps: int, carry: PyTree, xs: PyTree) -> tuple[PyTree, PyTree]:
        if steps == 1:
            carry, y = loop.step(carry, tree_map(lambda x: lax.squeeze(x, [0]), xs))
            return carry, as_rows(y)
        size = block_size(steps, FAN_OUT)
        parts = []
        for start in range(0, steps, size)[:: -1 if loop.reverse else 1]:
            stop = min(start + size, steps)
            carry, ys = block(stop - start, carry, slice_rows(xs, start, stop))
            parts.append(ys)
        result = carry, join_rows(parts, loop.reverse)
        # Without a barrier, XLA copies the whole chain of steps into the fusion of each output.
        return optimization_barrier(result) if size == 1 else result

    return block(loop.length, loop.init, loop.xs)
