from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from scan_impls._checks import static_int
from scan_impls._derivative import derivative_of, refuse_callbacks
from scan_impls._loop import prepare
from scan_impls._schedule import Blocks, Schedule, schedule
from scan_impls._stencils import store_stencil_inputs
from scan_impls._steps import Steps, join_rows, read_row, slice_rows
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
    """Scan like `lax.scan`, with a gradient that keeps a few steps in memory, and not all `n`.

    It keeps about as much as `levels * n ** (1 / levels)` steps would, or less.
    The scan is nested `levels` deep, and the backward pass recomputes each inner scan from its
    first carry, as `jax.remat` does. So a gradient runs each step up to `levels` times. Without
    reverse-mode differentiation each step runs once. `levels=1` saves nothing.

    A step with an effect (a `Ref`, a callback, `jax.debug.print`) must not run again, so it runs
    in `lax.scan` and saves no memory. So does a step with an effect in a custom derivative rule,
    and a scan of symbolic length.
    """
    levels = static_int("levels", levels, minimum=1)
    loop = prepare(f, init, xs, length, reverse, unroll)
    return loop.run(_checkpoint, levels, jit=True)


def _checkpoint(steps: Steps, levels: int) -> tuple[Leaves, Leaves]:
    nests = levels > 1 and steps.trace.repeatable
    if nests and (derivative := derivative_of(steps)).repeatable:
        runs = schedule(steps.length, levels, derivative.kept, derivative.row)
        steps.trace = replace(steps.trace, jaxpr=store_stencil_inputs(steps.trace.jaxpr))
        state = steps.first_index(), steps.init, _floats(steps.consts)
        (_, carry, _), ys = _advance(steps, runs, steps.length, state, steps.xs)
        return carry, ys
    return lax.scan(steps.step, steps.init, steps.xs, steps.length, steps.reverse, steps.unroll)


def _advance(
    steps: Steps, runs: Schedule, length: int, state: PyTree, xs: Leaves
) -> tuple[PyTree, Leaves]:
    """Take the state, which `_step` describes, over the `length` rows of `xs`."""
    if len(runs) > 1:
        in_turn = _advance_by_copies if steps.trace.defers_sums else _advance_in_place
        return in_turn(steps, runs, length, state, xs)
    if not runs or runs[0].size == 1:
        step: Step = partial(_step, steps)
        if runs:
            step = _recomputed(jax.jit(step))  # Jitted for the same reason as `_read`.
        return lax.scan(step, state, xs, length, steps.reverse, min(steps.unroll, length))
    (run,) = runs
    blocks = [x.reshape(run.count, run.size, *x.shape[1:]) for x in xs]
    run_block = _recomputed(partial(_advance, steps, run.inside, run.size))
    state, ys = lax.scan(run_block, state, blocks, run.count, steps.reverse)
    return state, [y.reshape(length, *y.shape[2:]) for y in ys]


def _first_rows(runs: Schedule, length: int, reverse: bool) -> Iterator[tuple[Blocks, int]]:
    """Pair each run with the lowest row of `xs` that it reads."""
    done = 0
    for run in runs:
        yield run, length - done - run.count * run.size if reverse else done
        done += run.count * run.size


def _advance_by_copies(
    steps: Steps, runs: Schedule, length: int, state: PyTree, xs: Leaves
) -> tuple[PyTree, Leaves]:
    """Cut `xs` apart, as JAX cannot batch the gradient of a dynamic slice of a deferred sum."""
    parts = []
    for run, first in _first_rows(runs, length, steps.reverse):
        rows = run.count * run.size
        state, ys = _advance(steps, (run,), rows, state, slice_rows(xs, first, first + rows))
        parts.append(ys)
    return state, join_rows(parts, steps.reverse)


def _advance_in_place(
    steps: Steps, runs: Schedule, length: int, state: PyTree, xs: Leaves
) -> tuple[PyTree, Leaves]:
    """Read and write each block where it lies, since to cut `xs` apart would copy it and `ys`."""

    def run_block(run: Blocks, carry: PyTree, start: jax.Array) -> tuple[PyTree, Leaves]:
        state, relayed = carry
        whole, relayed, state = _relayed(xs, relayed, state)
        rows = [_read(x, start, run.size) for x in whole]
        state, ys = _advance(steps, run.inside, run.size, state, rows)
        return (state, relayed), ys

    def write_block(block: Step, done: PyTree, start: jax.Array) -> tuple[PyTree, None]:
        carry, rows = block(done[0], start)
        return (carry, [_write(*pair, start) for pair in zip(done[1], rows, strict=True)]), None

    done = (state, _floats(xs)), steps.buffers(length)
    for run, first in _first_rows(runs, length, steps.reverse):
        block, starts = partial(run_block, run), first + run.size * jnp.arange(run.count)
        if run.count == 1 and run is runs[-1]:  # The backward pass starts with it.
            done, _ = write_block(block, done, starts[0])
        else:
            step = partial(write_block, _recomputed(block))
            done, _ = lax.scan(step, done, starts, run.count, steps.reverse)
    (state, _), ys = done
    return state, ys


# `checkify` fails on indexing in `jax.checkpoint`, unless it is in a loop or a jitted call.
_read = jax.jit(lax.dynamic_slice_in_dim, static_argnums=2)


def _recomputed(run_block: Step) -> Step:
    # The loop already keeps XLA from merging the recomputation with the forward pass.
    return jax.checkpoint(run_block, prevent_cse=False, policy=refuse_callbacks)


def _step(steps: Steps, state: PyTree, x: Leaves) -> tuple[PyTree, Leaves]:
    """Run one step. The state holds its index, the carry, and the relayed closed-over arrays."""
    index, carry, relayed = state
    x = list(map(_either, read_row(steps.xs, index), x))
    consts, relayed, (carry, x) = _relayed(steps.consts, relayed, (carry, x))
    results = jax.core.eval_jaxpr(steps.trace.jaxpr, consts, *carry, *x)
    carry, y = steps.typed_carry(results[: len(carry)]), steps.typed_ys(results[len(carry) :])
    return (steps.next_index(index), carry, relayed), y


def _relayed(shared: Leaves, relayed: Leaves, others: PyTree) -> tuple[Leaves, Leaves, PyTree]:
    """Give a loop's body the arrays that its rounds share, and the floats among them to pass on.

    Their derivatives then travel in the carry, so the backward pass sums each gradient in one
    buffer. Otherwise every loop of the nest would have a buffer of its own.
    """
    if relayed:
        relayed, others = _relay(_floats(shared), relayed, others)
    waiting = iter(relayed)
    return [next(waiting) if _is_float(array) else array for array in shared], relayed, others


def _is_float(value: jax.Array) -> bool:
    return jax.dtypes.issubdtype(value.dtype, jnp.inexact)


def _floats(values: Leaves) -> Leaves:
    return list(filter(_is_float, values))


@jax.custom_jvp
def _relay(values: Leaves, derivatives: Leaves, others: PyTree) -> tuple[Leaves, PyTree]:
    """Combine the values of some arrays with the derivatives of equal ones.

    `others` only pass through. They make JAX apply the rule even if none of the arrays is
    differentiated; without the rule, each checkpoint would keep a copy of them.
    """
    return values, others


@partial(_relay.defjvp, symbolic_zeros=True)
def _relay_jvp(primals: PyTree, tangents: PyTree) -> tuple[PyTree, PyTree]:
    return (primals[0], primals[2]), (tangents[1], tangents[2])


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
