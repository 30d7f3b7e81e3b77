import jax
from jax import lax
from jax.tree_util import tree_map

from scan_impls._checks import static_int
from scan_impls._loop import Loop, block_size, join_rows, prepare, read_row, slice_rows
from scan_impls._types import PyTree, Step, cast


def checkpointed_scan(
    f: Step,
    init: PyTree,
    xs: PyTree = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    *,
    levels: int = 3,
) -> tuple[PyTree, PyTree]:
    """`lax.scan` whose gradient keeps about `levels * n ** (1 / levels)` steps in memory, not `n`.

    The scan is nested `levels` deep, and the backward pass recomputes each inner scan from its
    first carry. So a gradient runs each step up to `levels` times, a `jax.debug.print` in it
    included. Without reverse-mode differentiation each step runs once. `levels=1` saves nothing.
    """
    levels = static_int("levels", levels, minimum=1)
    loop = prepare(f, init, xs, length, reverse, unroll)
    if loop.length == 0:
        return loop.result(loop.first_state())
    fan_out = max(2, int(loop.length ** (1 / levels)))
    while fan_out**levels < loop.length:
        fan_out += 1
    (_, carry), ys = _nest(loop, fan_out, loop.length, (loop.first_index(), loop.init), loop.xs)
    return carry, cast(loop.y_types, ys)


def _nest(loop: Loop, fan_out: int, steps: int, state: PyTree, xs: PyTree) -> tuple[PyTree, PyTree]:
    """Advance `(index, carry)` over `xs`, as at most `fan_out` blocks and a shorter rest."""
    if steps <= fan_out:
        return _scan_steps(loop, steps, state, xs)
    size = block_size(steps, fan_out)
    count, rest = divmod(steps, size)
    # The rest gets a nest of its own, because padding would run the step on made-up inputs.
    start = rest if loop.reverse else 0
    blocks = slice_rows(xs, start, start + count * size)
    blocks = tree_map(lambda x: x.reshape(count, size, *x.shape[1:]), blocks)

    def run_block(state: PyTree, block: PyTree) -> tuple[PyTree, PyTree]:
        return _nest(loop, fan_out, size, state, block)

    # The loop already keeps XLA from merging the recomputation with the forward pass.
    recomputed = jax.checkpoint(run_block, prevent_cse=False)
    state, ys = lax.scan(recomputed, state, blocks, count, loop.reverse)
    ys = tree_map(lambda y: y.reshape(count * size, *y.shape[2:]), ys)
    if rest == 0:
        return state, ys
    start = 0 if loop.reverse else count * size
    state, last_ys = _nest(loop, fan_out, rest, state, slice_rows(xs, start, start + rest))
    return state, join_rows([ys, last_ys], loop.reverse)


def _scan_steps(loop: Loop, steps: int, state: PyTree, xs: PyTree) -> tuple[PyTree, PyTree]:
    def step(state: PyTree, x: PyTree) -> tuple[PyTree, PyTree]:
        index, carry = state
        x = tree_map(_either, read_row(loop.xs, index), x)
        carry, y = loop.step(carry, x)
        return (loop.next_index(index), carry), y

    return lax.scan(step, state, xs, steps, loop.reverse, min(loop.unroll, steps))


@jax.custom_jvp
def _either(from_whole: jax.Array, from_block: jax.Array) -> jax.Array:
    """One element of `xs`, given two ways to reach it.

    Its value is read from the whole array, so that XLA drops the blocks instead of copying them.
    Its derivative goes through the block, since the whole array would cost O(n) at each step.
    Both ways must stay differentiable: old releases drop this rule in second derivatives.
    """
    return from_whole


@_either.defjvp
def _either_jvp(primals: PyTree, tangents: PyTree) -> tuple[PyTree, PyTree]:
    return _either(*primals), tangents[1]
