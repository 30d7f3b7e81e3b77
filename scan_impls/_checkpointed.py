from functools import partial

import jax
import jax.numpy as jnp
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
    first carry, as `jax.remat` does. So a gradient runs each step up to `levels` times. Without
    reverse-mode differentiation each step runs once. `levels=1` saves nothing.

    A step with an effect (a `Ref`, a callback, `jax.debug.print`) must not run again, so it runs
    in `lax.scan` and saves no memory. So does a scan of symbolic length.
    """
    levels = static_int("levels", levels, minimum=1)
    loop = prepare(f, init, xs, length, reverse, unroll)
    return loop.run(_checkpoint, levels, jit=True)


def _checkpoint(steps: Steps, levels: int) -> tuple[Leaves, Leaves]:
    if not steps.trace.repeatable:
        return lax.scan(steps.step, steps.init, steps.xs, steps.length, steps.reverse, steps.unroll)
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
    if length % size and steps.trace.defers_sums:
        # JAX cannot batch the gradient of a dynamic slice of these, so the two parts are copied.
        cut, parts = length % size if steps.reverse else length - length % size, []
        for start, stop in [(0, cut), (cut, length)][:: -1 if steps.reverse else 1]:
            state, ys = _nest(steps, fan_out, stop - start, state, slice_rows(xs, start, stop))
            parts.append(ys)
        return state, join_rows(parts, steps.reverse)
    if length % size:
        return _nest_unevenly(steps, fan_out, length, state, xs)
    count = length // size
    blocks = [x.reshape(count, size, *x.shape[1:]) for x in xs]
    run_block = _recomputed(partial(_nest, steps, fan_out, size))
    state, ys = lax.scan(run_block, state, blocks, count, steps.reverse)
    return state, [y.reshape(length, *y.shape[2:]) for y in ys]


def _nest_unevenly(
    steps: Steps, fan_out: int, length: int, state: PyTree, xs: Leaves
) -> tuple[PyTree, Leaves]:
    """Blocks are read and written in place: to split off the rest would copy `xs` and `ys`."""
    size = block_size(length, fan_out)
    count, rest = divmod(length, size)

    def run_block(size: int, state: PyTree, start: jax.Array) -> tuple[PyTree, Leaves]:
        return _nest(steps, fan_out, size, state, [_read(x, start, size) for x in xs])

    def advance(run: Step, done: PyTree, start: jax.Array) -> tuple[PyTree, None]:
        state, ys = done
        state, block = run(state, start)
        return (state, [_write(*pair, start) for pair in zip(ys, block, strict=True)]), None

    starts = size * jnp.arange(count) + (rest if steps.reverse else 0)
    advance_block = partial(advance, _recomputed(partial(run_block, size)))
    done, _ = lax.scan(advance_block, (state, steps.buffers(length)), starts, count, steps.reverse)
    # The rest gets a nest of its own, because padding would run the step on made-up inputs.
    start = jnp.asarray(0 if steps.reverse else count * size)
    return advance(partial(run_block, rest), done, start)[0]


# `checkify` fails on a bare dynamic slice in `jax.checkpoint`.
_read = jax.jit(lax.dynamic_slice_in_dim, static_argnums=2)


def _recomputed(run_block: Step) -> Step:
    # The loop already keeps XLA from merging the recomputation with the forward pass.
    return jax.checkpoint(run_block, prevent_cse=False)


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


@jax.custom_jvp
def _write(ys: jax.Array, block: jax.Array, start: jax.Array) -> jax.Array:
    """Fill rows of `ys` that still hold zeros.

    So its derivative can add, which XLA does in place. To overwrite would make the backward pass
    clear these rows, in a copy of the whole gradient of `ys`.
    """
    return _update(ys, block, start)


@_write.defjvp
def _write_jvp(primals: PyTree, tangents: PyTree) -> tuple[PyTree, PyTree]:
    ys, block, _ = tangents
    if ys.dtype != jax.dtypes.float0:
        ys += _update(jnp.zeros_like(ys), block, primals[2])
    return _write(*primals), ys


def _update(ys: jax.Array, block: jax.Array, start: jax.Array) -> jax.Array:
    # A constant output has no mesh, and the update would refuse it. Any operation gives it one.
    block = lax.squeeze(lax.expand_dims(block, [0]), [0])
    return lax.dynamic_update_slice_in_dim(ys, block, start, 0)
