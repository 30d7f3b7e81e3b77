"""Ways to compute every state of `h[t] = a[t] * h[t-1] + b[t]`.

Each takes `(a, b, init, reverse)` of one dtype and at least one step. `b[t]` and `init` have the
state's shape; `a[t]` has its rank and broadcasts to it. Only `sequential` and its transpose also
take an `a` with one row for all steps.

The others jump over steps by multiplying several `a` together. Such a product can overflow or
underflow although no state does, and the other way round. So each checks its jumps, and goes
step by step if they could be off by more than rounding.
"""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# The map `h -> a * h + b`, as the pair `(a, b)`.
Affine = tuple[Array, Array]
_Step = Callable[[Array, Array, Array], tuple[Array, Array]]
_Progress = tuple[Array, Array, Array]

# More steps at once make the loop no faster, and leave less range for the factors.
LOOKAHEAD = 4
# How many times the rounding errors of single steps a jump may be off, as it rounds too.
SLACK = 8
# Larger factors would magnify the rounding errors of a sum that cancels within one jump.
LARGEST_FACTOR = 8
# A loop over this many compiles to one vectorized kernel on CPU, unlike one long reduction.
ROWS_CHECKED_AT_ONCE = 32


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
    stepped = a * previous(states, init, reverse) + b
    _, error = lax.associative_scan(_compose, _rounding(a, b, stepped), reverse=reverse)
    return _redo_unless(_agree(states, stepped, error, a), states, a, b, init, reverse)


def chunked(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    """Two passes over √n chunks side by side: one finds where each starts, one fills them in."""
    steps = len(b)
    size = math.isqrt(steps)
    count = -(-steps // size)

    def side_by_side(x: Array, identity: int) -> Array:
        padding = [(0, count * size - steps)] + [(0, 0)] * init.ndim
        x = jnp.pad(x, padding, constant_values=identity)
        return x.reshape(count, size, *x.shape[1:]).swapaxes(0, 1)

    def fill(state: tuple[Array, Array], row: Affine) -> tuple[tuple[Array, Array], Array]:
        h = row[0] * state[0] + row[1]
        # Over a long chunk of a narrow type, the full bound would excuse any value.
        kept, added = _rounding(*row, h, most_kept=max(0, 1 - 4 * SLACK * _epsilon(b)))
        return (h, kept * state[1] + added), h

    rows = side_by_side(a, 1), side_by_side(b, 0)
    identity = jnp.ones_like(rows[0][0]), jnp.zeros_like(rows[1][0])
    chunks, _ = lax.scan(lambda f, g: (_compose(f, g), None), identity, rows, reverse=reverse)
    ends = sequential(*chunks, init, reverse)
    starts = previous(ends, init, reverse)
    no_error = jnp.zeros_like(_size(starts))
    (stepped, error), states = lax.scan(fill, (starts, no_error), rows, reverse=reverse)
    states = states.swapaxes(0, 1).reshape(count * size, *init.shape)[:steps]
    return _redo_unless(_agree(ends, stepped, error, a), states, a, b, init, reverse)


def lookahead(a: Array, b: Array, init: Array, reverse: bool) -> Array:
    """One pass that jumps over several steps, and fills them in while the next jump is under way.

    A compiled scalar loop spends most of its time waiting for the previous step's result. Here
    only one multiply and add in `LOOKAHEAD` has to wait.
    """
    steps = len(b)
    direction = -1 if reverse else 1

    def advance(done: Array | int, size: int, h: Array, total: Array, out: Array) -> _Progress:
        # Keep this signed: under vmap, old releases silently drop an update at an unsigned index.
        start = steps - done - size if reverse else done
        rows_a, rows_b = (lax.dynamic_slice_in_dim(x, start, size) for x in (a, b))
        rows = [(rows_a[row], rows_b[row]) for row in range(size)[::direction]]
        states = [h]
        for row in rows[:-1]:
            states.append(row[0] * states[-1] + row[1])
        scale, offset = functools.reduce(_compose, rows)
        landed = scale * h + offset
        block = jnp.stack([*states[1:], landed][::direction])
        # An overflow that the jump misses reaches the last single step, and stays in the total.
        return landed, total + states[-1], lax.dynamic_update_slice_in_dim(out, block, start, 0)

    count, rest = divmod(steps, LOOKAHEAD)
    state = init, init, jnp.zeros_like(b)
    if count:
        state = lax.fori_loop(0, count, lambda i, s: advance(i * LOOKAHEAD, LOOKAHEAD, *s), state)
    if rest:
        state = advance(steps - rest, rest, *state)
    last, total, states = state
    return _redo_unless(jnp.isfinite(last + total) & _in_range(a), states, a, b, init, reverse)


def _in_range(a: Array) -> Array:
    """Whether `LOOKAHEAD` factors in a row can neither underflow nor swamp a state.

    To check each jump, as the other methods do, would cost more than `lookahead` gains.
    """
    if not jnp.issubdtype(a.dtype, jnp.inexact):
        return jnp.asarray(True)
    info, size = jnp.finfo(a.dtype), min(len(a), ROWS_CHECKED_AT_ONCE)
    # Magnitudes are in the order of their bits, which take half the time to compare.
    limits = np.array([float(info.tiny) ** (1 / LOOKAHEAD), LARGEST_FACTOR], info.dtype)
    smallest, largest = limits.view(f"uint{info.bits}")

    def excess(block: Array | int) -> Array:
        factors = jnp.abs(lax.dynamic_slice_in_dim(a, block * size, size))
        bits = lax.bitcast_convert_type(factors, smallest.dtype)
        return jnp.where(bits == 0, bits, bits - smallest)  # Below the smallest, this wraps around.

    def add(block: Array, so_far: Array) -> Array:
        return jnp.maximum(so_far, excess(block))

    return (lax.fori_loop(1, -(-len(a) // size), add, excess(0)) <= largest - smallest).all()


def previous(rows: Array, edge: Array, reverse: bool) -> Array:
    """For each step, the row of the step before it, or `edge` for the first."""
    return jnp.concatenate([rows[1:], edge[None]] if reverse else [edge[None], rows[:-1]])


def _compose(first: Affine, second: Affine) -> Affine:
    return second[0] * first[0], second[0] * first[1] + second[1]


def _size(x: Array) -> Array:
    """The magnitude of `x`, in a type that can also hold its rounding error."""
    size = jnp.abs(x)
    return size.astype(jnp.promote_types(size.dtype, jnp.float32))


def _epsilon(x: Array) -> float:
    return float(jnp.finfo(x.dtype).eps) if jnp.issubdtype(x.dtype, jnp.inexact) else 0


def _rounding(a: Array, b: Array, h: Array, most_kept: float = 1) -> Affine:
    """What the step that gives `h` does to a bound on the rounding errors so far.

    Old errors never grow in it, or it would excuse a jump whose large terms cancel.
    """
    return jnp.minimum(_size(a), most_kept), _epsilon(b) * (_size(h) + _size(b))


def _agree(jumped: Array, stepped: Array, error: Array, a: Array) -> Array:
    """Whether two ways to a state differ by no more than rounding, which `error` bounds."""
    if not jnp.issubdtype(a.dtype, jnp.inexact):
        return jnp.asarray(True)
    # Subnormal numbers round coarsely, which does no harm unless they grow again.
    error += jnp.where((_size(a) <= 1).all(), float(jnp.finfo(a.dtype).smallest_subnormal), 0)
    # As a difference, this is false for every infinity and NaN.
    return _size(jumped - stepped) - SLACK * error <= 0


def _redo_unless(
    agrees: Array, states: Array, a: Array, b: Array, init: Array, reverse: bool
) -> Array:
    """Return `states` if all of `agrees` holds, and otherwise find them again step by step."""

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
    return lax.while_loop(lambda state: state[0], redo, (~agrees.all(), states))[1]
