"""Ways to compute every state of `h[t] = a[t] * h[t-1] + b[t]`.

Each takes `(a, b, init, reverse)` of one dtype and at least one step. `b[t]` and `init` have the
state's shape; `a[t]` has its rank and broadcasts to it. Only `sequential` and its transpose also
take an `a` with one row for all steps.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

# The map `h -> a * h + b`, as the pair `(a, b)`.
Affine = tuple[Array, Array]
_Step = Callable[[Array, Array, Array], tuple[Array, Array]]

# More steps at once make the loop too large for XLA's CPU back end to compile well.
LOOKAHEAD = 4


def sequential(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    def step(h: Array, a: Array, b: Array) -> tuple[Array, Array]:
        h = a * h + b
        return h, h

    return _scan(step, a, b, init, reverse)[1]


def sequential_transposed(a: Array, b: Array, reverse: bool) -> tuple[Array, Array]:
    """The gradients of `init` and `b`, given that of the states as `b`."""

    def step(later: Array, a: Array, b: Array) -> tuple[Array, Array]:
        total = later + b
        return a * total, total

    return _scan(step, a, b, jnp.zeros_like(b[0]), not reverse)


def _scan(step: _Step, a: Array, b: Array, init: Array, reverse: bool) -> tuple[Array, Array]:
    if a.shape[0] == b.shape[0]:
        return lax.scan(lambda h, x: step(h, *x), init, (a, b), reverse=reverse)
    row = a[0]
    return lax.scan(lambda h, b: step(h, row, b), init, b, reverse=reverse)


def associative(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    scale, offset = lax.associative_scan(_compose, (a, b), reverse=reverse)
    states = scale * init + offset
    return _redo_unless_finite(states, states, a, b, init, reverse)


def chunked(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    """Two passes over √n chunks side by side: one finds where each starts, one fills them in."""
    steps = len(b)
    size = math.isqrt(steps)
    count = -(-steps // size)

    def side_by_side(x: Array, identity: int) -> Array:
        padding = [(0, count * size - steps)] + [(0, 0)] * init.ndim
        x = jnp.pad(x, padding, constant_values=identity)
        return x.reshape(count, size, *x.shape[1:]).swapaxes(0, 1)

    rows = side_by_side(a, 1), side_by_side(b, 0)
    identity = jnp.ones_like(rows[0][0]), jnp.zeros_like(rows[1][0])
    chunks, _ = lax.scan(lambda f, g: (_compose(f, g), None), identity, rows, reverse=reverse)
    last, starts = lax.scan(lambda h, f: (f[0] * h + f[1], h), init, chunks, reverse=reverse)
    states = sequential(*rows, starts, reverse).swapaxes(0, 1)
    states = states.reshape(count * size, *init.shape)[:steps]
    return _redo_unless_finite(last, states, a, b, init, reverse)


def lookahead(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    """One pass that finds several states at once from the state before them.

    A compiled scalar loop spends most of its time waiting for the previous step's result. Here
    only one multiply and add in `LOOKAHEAD` has to wait.
    """
    steps = len(b)
    direction = -1 if reverse else 1

    def advance(done: Array | int, size: int, h: Array, out: Array) -> tuple[Array, Array]:
        # Keep this signed: under vmap, old releases silently drop an update at an unsigned index.
        start = steps - done - size if reverse else done
        rows_a, rows_b = (lax.dynamic_slice_in_dim(x, start, size) for x in (a, b))
        first, *others = range(size)[::direction]
        scale, offset = rows_a[first], rows_b[first]
        states = [scale * h + offset]
        for row in others:
            scale, offset = rows_a[row] * scale, rows_a[row] * offset + rows_b[row]
            states.append(scale * h + offset)
        rows = jnp.stack(states[::direction])
        return states[-1], lax.dynamic_update_slice_in_dim(out, rows, start, 0)

    count, rest = divmod(steps, LOOKAHEAD)
    state = init, jnp.zeros_like(b)
    if count:
        state = lax.fori_loop(0, count, lambda i, s: advance(i * LOOKAHEAD, LOOKAHEAD, *s), state)
    if rest:
        state = advance(steps - rest, rest, *state)
    return _redo_unless_finite(*state, a, b, init, reverse)


def _compose(first: Affine, second: Affine) -> Affine:
    return second[0] * first[0], second[0] * first[1] + second[1]


def _redo_unless_finite(
    witness: Array, states: Array, a: Array, b: Array, init: Array, reverse: bool
) -> Array:
    """A product of several `a` can overflow although no state does. Then go step by step.

    `witness` is a value that every product feeds, so an infinity or a NaN cannot leave it finite.
    """

    # In place, so that the usual case reserves no second buffer.
    def step(done: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        row = len(b) - 1 - done if reverse else done
        a_row, b_row = (lax.dynamic_index_in_dim(x, row, keepdims=False) for x in (a, b))
        h = a_row * state[0] + b_row
        return h, lax.dynamic_update_index_in_dim(state[1], h, row, 0)

    def redo(state: tuple[Array, Array]) -> tuple[Array, Array]:
        wrong, states = state
        return ~wrong, lax.fori_loop(0, len(b), step, (init, states))[1]

    # This loop runs at most once. Under `vmap`, a `cond` would always run both branches.
    return lax.while_loop(lambda state: state[0], redo, (~jnp.isfinite(witness).all(), states))[1]
