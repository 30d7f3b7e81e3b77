import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from scan_impls._checks import check_known_length
from scan_impls._compat import is_symbolic, slow_cpu_loop_width
from scan_impls._recurrences import (
    associative,
    chunked,
    lookahead,
    previous,
    sequential,
    sequential_transposed,
)

Solver = Callable[[Array, Array, Array, bool], Array]

METHODS: dict[str, Solver] = {
    "sequential": sequential,
    "chunked": chunked,
    "associative": associative,
}
# A shorter scan is over in microseconds, so it gets the method that compiles fastest.
MIN_PARALLEL_STEPS = 64


def linear_scan(
    a: ArrayLike,
    b: ArrayLike,
    init: ArrayLike,
    *,
    reverse: bool = False,
    method: Literal["auto", "sequential", "chunked", "associative"] = "auto",
) -> Array:
    """Every state of `h[t] = a[t] * h[t-1] + b[t]` along the first axis, with `h[-1] = init`.

    With `reverse`, `h[t] = a[t] * h[t+1] + b[t]` and `init` follows the last step. `a[t]`, `b[t]`
    and `init` broadcast against each other. A scalar `a` applies to every step, and so does one of
    shape `(1, channels, ...)`.

    A gradient costs one more scan in the other direction, and keeps only `a` and the states.
    Every method but `"sequential"` multiplies several `a` together first, so it rounds
    differently. Where that could change more than the rounding, the scan is done again step by
    step.
    """
    if method != "auto" and method not in list(METHODS):
        raise ValueError(f"`method` must be one of {['auto', *METHODS]}, but it is {method!r}.")
    a, b, init = jnp.asarray(a), jnp.asarray(b), jnp.asarray(init)
    shape = _state_shape(a, b, init, "a", "b")
    dtype = jnp.result_type(a, b, init)
    solver = _choose(b.shape[0], shape, dtype) if method == "auto" else METHODS[method]
    if solver is not sequential:
        check_known_length(b.shape[0], f"The method {method!r}", "use 'auto' or 'sequential'")
    return _solve(a, b, init, shape, bool(reverse), solver)


def discounted_returns(rewards: ArrayLike, discounts: ArrayLike) -> Array:
    """`returns[t] = rewards[t] + discounts[t] * returns[t+1]`, with nothing after the last step.

    Time is the first axis. `discounts` may be a scalar, and a zero in it ends an episode.
    """
    _state_shape(
        jnp.asarray(discounts), jnp.asarray(rewards), jnp.zeros(()), "discounts", "rewards"
    )
    return linear_scan(discounts, rewards, 0, reverse=True)


def _state_shape(a: Array, b: Array, init: Array, a_name: str, b_name: str) -> tuple[int, ...]:
    if b.ndim == 0:
        raise ValueError(
            f"`{b_name}` must have time as its first axis, but it is a scalar. "
            "Pass one row for each step."
        )
    constant = a.ndim == 0 or (a.ndim > 1 and a.shape[0] == 1)
    if not constant and a.shape[0] != b.shape[0]:
        raise ValueError(
            f"`{a_name}` and `{b_name}` must have one row for each step, but their shapes are "
            f"{a.shape} and {b.shape}. Put time on the first axis of both. For all steps alike, "
            f"give `{a_name}` no axes or the shape (1, channels)."
        )
    try:
        return jnp.broadcast_shapes(a.shape[1:], b.shape[1:], init.shape)
    except ValueError:
        start = f", and `init` has {init.shape}" if init.ndim else ""
        raise ValueError(
            f"The values of one step must broadcast together, but `{a_name}[t]` has shape "
            f"{a.shape[1:]}, `{b_name}[t]` has {b.shape[1:]}{start}. Add or reorder axes."
        ) from None


def _choose(steps: int, shape: tuple[int, ...], dtype: jnp.dtype) -> Solver:
    if is_symbolic(steps) or steps < MIN_PARALLEL_STEPS:
        return sequential
    if jax.default_backend() != "cpu":
        return associative  # An accelerator pays a kernel launch for each step of a loop.
    width = math.prod(shape)
    if is_symbolic(width):
        return sequential
    if width <= slow_cpu_loop_width():
        return chunked
    if jnp.issubdtype(dtype, jnp.floating) and jnp.finfo(dtype).bits < 32:
        return sequential  # These have too little range or precision for unchecked jumps.
    # A wider state already keeps the CPU's vector units busy.
    return lookahead if width == 1 else sequential


@partial(jax.jit, static_argnums=(3, 4, 5))
def _solve(
    a: Array, b: Array, init: Array, shape: tuple[int, ...], reverse: bool, solver: Solver
) -> Array:
    steps, dtype = b.shape[0], jnp.result_type(a, b, init)

    def align(x: Array) -> Array:
        """Give `x[t]` the rank of the state."""
        return jnp.expand_dims(x.astype(dtype), range(1, len(shape) + 2 - x.ndim))

    a, b = align(jnp.atleast_1d(a)), jnp.broadcast_to(align(b), (steps, *shape))
    if b.size == 0:
        return b
    if solver is not sequential:
        a = jnp.broadcast_to(a, (steps, *a.shape[1:]))
    # So both are sharded as the states are, and are differentiated if any argument is. Up to
    # JAX 0.12.1, a linear solve fails when only a part of its right side is.
    init = _depending_on(a[0] + b[0], init.astype(dtype))
    b = _depending_on(init, b)
    # XLA's CPU loops run faster over one axis than several. To merge sharded axes would move data.
    one_cpu = jax.default_backend() == "cpu" and jax.device_count() == 1
    if one_cpu and len(shape) > 1 and a.shape[1:] == shape:
        a, b = (x.reshape(x.shape[0], init.size) for x in (a, b))
        return _states(a, b, init.ravel(), reverse, solver).reshape(steps, *shape)
    return _states(a, b, init, reverse, solver)


def _states(a: Array, b: Array, init: Array, reverse: bool, solver: Solver) -> Array:
    if not jnp.issubdtype(b.dtype, jnp.inexact):
        return solver(a, b, init, reverse)

    # The recurrence is a bidiagonal linear system in `(init, states)`. Told so, JAX differentiates
    # it by solving again, and not by tracing through the solver.
    def inputs_of(unknowns: tuple[Array, Array]) -> tuple[Array, Array]:
        init, states = unknowns
        return init, states - a * previous(states, init, reverse)

    def solve(_: object, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        init, b = inputs
        return init, solver(a, b, init, reverse)

    def solve_transposed(_: object, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        init, b = inputs
        if solver is sequential:  # Its own transpose needs no shifted copy of `a`.
            first_step, states = sequential_transposed(a, b, reverse)
            return init + first_step, states
        following = previous(a, jnp.zeros_like(a[0]), not reverse)
        states = solver(following, b, jnp.zeros_like(init), not reverse)
        first = -1 if reverse else 0
        return init + a[first] * states[first], states

    init, states = lax.custom_linear_solve(inputs_of, (init, b), solve, solve_transposed)
    # Old releases cannot transpose a solve with an unused result.
    return _depending_on(init, states)


def _depending_on(other: Array, value: Array) -> Array:
    """`value`, broadcast with `other`. JAX sees it depend on `other`; XLA folds that away."""
    return jnp.where(True, value, other)
