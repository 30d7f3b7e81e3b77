"""Ways to compute every state of `h[t] = a[t] * h[t-1] + b[t]`.

Each takes `(a, b, init, reverse)` of one dtype and at least one step. `b[t]` and `init` have the
state's shape; `a[t]` has its rank and broadcasts to it.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

# The map `h -> a * h + b`, as the pair `(a, b)`.
Affine = tuple[Array, Array]

# More steps at once make the loop too large for XLA's CPU back end to compile well.
LOOKAHEAD = 4


def sequential(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    def step(h: Array, x: Affine) -> tuple[Array, Array]:
        h = x[0] * h + x[1]
        return h, h

    return lax.scan(step, init, (a, b), reverse=reverse)[1]


def associative(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    scale, offset = lax.associative_scan(_compose, (a, b), reverse=reverse)
    return _times(scale, init) + offset


def chunked(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    """Two passes over √n chunks side by side: one finds where each starts, one fills them in."""
    steps = len(b)
    size = math.isqrt(steps)
    count = -(-steps // size)

    def side_by_side(x: Array, identity: int) -> Array:
        padding = [(0, count * size - steps)] + [(0, 0)] * init.ndim
        x = jnp.pad(x, padding, constant_values=identity)
        return x.reshape(count, size, *x.shape[1:]).swapaxes(0, 1)

    a, b = side_by_side(a, 1), side_by_side(b, 0)
    identity = jnp.ones_like(a[0]), jnp.zeros_like(b[0])
    chunks, _ = lax.scan(lambda f, g: (_compose(f, g), None), identity, (a, b), reverse=reverse)
    _, starts = lax.scan(lambda h, f: (_times(f[0], h) + f[1], h), init, chunks, reverse=reverse)
    states = sequential(a, b, starts, reverse).swapaxes(0, 1)
    return states.reshape(count * size, *init.shape)[:steps]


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
    return state[1]


def _compose(first: Affine, second: Affine) -> Affine:
    return _times(second[0], first[0]), _times(second[0], first[1]) + second[1]


def _times(x: Array, y: Array) -> Array:
    """`x * y`, except that zero wins over a product of many `a` that has overflowed."""
    return jnp.where((jnp.isinf(x) & (y == 0)) | (jnp.isinf(y) & (x == 0)), 0, x * y)
