import jax
from jax import lax

from scan_impls._checks import static_int
from scan_impls._loop import prepare
from scan_impls._steps import Steps, block_size, join_rows, read_row, slice_rows
from scan_impls._types import Leaves, PyTree, Step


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
    first carry. So a gradient runs each step up to `levels` times. Without reverse-mode
    differentiation each step runs once. `levels=1` saves nothing.

    A step with an effect (a `Ref`, a callback, `jax.debug.print`) must not run again, so it runs
    in `lax.scan` and saves no memory. So does a scan of symbolic length.
    """
    levels = static_int("levels", levels, minimum=1)
    loop = prepare(f, init, xs, length, reverse, unroll)
    return loop.run(_checkpoint, levels, jit=True, recomputes=True)


def _checkpoint(steps: Steps, levels: int) -> tuple[Leaves, Leaves]:
    fan_out = max(2, int(steps.length ** (1 / levels)))
    while fan_out**levels < steps.length:
        fan_out += 1
    state = steps.first_index(), steps.init
    (_, carry), ys = _nest(steps, fan_out, steps.length, state, steps.xs)
    return carry, ys


def _nest(
    steps: Steps, fan_out: int, length: int, state: PyTree, xs: Leaves
) -> tuple[PyTree, Leaves]:
    """Advance `(index, carry)` over `xs`, as at most `fan_out` blocks and a shorter rest."""
    if length <= fan_out:
        return _scan_steps(steps, length, state, xs)
    size = block_size(length, fan_out)
    count, rest = divmod(length, size)
    # The rest gets a nest of its own, because padding would run the step on made-up inputs.
    start = rest if steps.reverse else 0
    blocks = slice_rows(xs, start, start + count * size)
    blocks = [x.reshape(count, size, *x.shape[1:]) for x in blocks]

    def run_block(state: PyTree, block: Leaves) -> tuple[PyTree, Leaves]:
        return _nest(steps, fan_out, size, state, block)

    # The loop already keeps XLA from merging the recomputation with the forward pass.
    recomputed = jax.checkpoint(run_block, prevent_cse=False)
    state, ys = lax.scan(recomputed, state, blocks, count, steps.reverse)
    ys = [y.reshape(count * size, *y.shape[2:]) for y in ys]
    if rest == 0:
        return state, ys
    start = 0 if steps.reverse else count * size
    state, last_ys = _nest(steps, fan_out, rest, state, slice_rows(xs, start, start + rest))
    return state, join_rows([ys, last_ys], steps.reverse)


def _scan_steps(steps: Steps, length: int, state: PyTree, xs: Leaves) -> tuple[PyTree, Leaves]:
    def step(state: PyTree, x: Leaves) -> tuple[PyTree, Leaves]:
        index, carry = state
        carry, y = steps.step(carry, list(map(_either, read_row(steps.xs, index), x)))
        return (steps.next_index(index), carry), y

    return lax.scan(step, state, xs, length, steps.reverse, min(steps.unroll, length))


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
