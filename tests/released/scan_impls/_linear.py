import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from scan_impls._compat import slow_cpu_loop_width
from scan_impls._recurrences import associative, chunked, lookahead, sequential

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
    and `init` broadcast against each other, and a scalar `a` applies to every step.

    A gradient costs one more scan in the other direction, and keeps only `a` and the states.
    Every method but `"sequential"` multiplies several `a` together first, so it rounds
    differently and can overflow if their product does.
    """
    if method != "auto" and method not in list(METHODS):
        raise ValueError(f"`method` must be one of {['auto', *METHODS]}, but it is {method!r}.")
    a, b, init = jnp.asarray(a), jnp.asarray(b), jnp.asarray(init)
    shape = _state_shape(a, b, init, "a", "b")
    solver = _choose(len(b), shape) if method == "auto" else METHODS[method]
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
    if a.ndim and len(a) != len(b):
        raise ValueError(
            f"`{a_name}` and `{b_name}` must have one row for each step, but their shapes are "
            f"{a.shape} and {b.shape}. Put time on the first axis of both."
        )
    try:
        return jnp.broadcast_shapes(a.shape[1:], b.shape[1:], init.shape)
    except ValueError:
        start = f", and `init` has {init.shape}" if init.ndim else ""
        raise ValueError(
            f"The values of one step must broadcast together, but `{a_name}[t]` has shape "
            f"{a.shape[1:]}, `{b_name}[t]` has {b.shape[1:]}{start}. Add or reorder axes."
        ) from None


def _choose(steps: int, shape: tuple[int, ...]) -> Solver:
    if steps < MIN_PARALLEL_STEPS:
        return sequential
    if jax.default_backend() != "cpu":
        return associative  # An accelerator pays a kernel launch for each step of a loop.
    width = math.prod(shape)
    if width <= slow_cpu_loop_width():
        return chunked
    # A wider state already keeps the CPU's vector units busy.
    return lookahead if width == 1 else sequential


@partial(jax.jit, static_argnums=(3, 4, 5))
def _solve(
    a: Array, b: Array, init: Array, shape: tuple[int, ...], reverse: bool, solver: Solver
) -> Array:
    steps, dtype = len(b), jnp.result_type(a, b, init)

    def align(x: Array) -> Array:
        """Give `x[t]` the rank of the state."""
        return jnp.expand_dims(x.astype(dtype), range(1, len(shape) + 2 - x.ndim))

    a = align(a if a.ndim else jnp.broadcast_to(a, steps))
    b = jnp.broadcast_to(align(b), (steps, *shape))
    if b.size == 0:
        return b
    # Under `shard_map`, this also makes `init` vary over the devices as the states do.
    init = init.astype(dtype) + jnp.zeros_like(b[0])
    if not jnp.issubdtype(dtype, jnp.inexact):
        return solver(a, b, init, reverse)

    # The recurrence is a bidiagonal linear system in `(init, states)`. Told so, JAX differentiates
    # it by solving again, and not by tracing through the solver.
    def inputs_of(unknowns: tuple[Array, Array]) -> tuple[Array, Array]:
        init, states = unknowns
        return init, states - a * _previous(states, init, reverse)

    def solve(_: object, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        init, b = inputs
        return init, solver(a, b, init, reverse)

    def solve_transposed(_: object, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        init, b = inputs
        following = _previous(a, jnp.zeros_like(a[0]), not reverse)
        states = solver(following, b, jnp.zeros_like(init), not reverse)
        first = -1 if reverse else 0
        return init + a[first] * states[first], states

    init, states = lax.custom_linear_solve(inputs_of, (init, b), solve, solve_transposed)
    # Old releases cannot transpose a solve with an unused result. XLA folds this use away.
    return jnp.where(True, states, init)


def _previous(rows: Array, edge: Array, reverse: bool) -> Array:
    """For each step, the row of the step before it, or `edge` for the first."""
    return jnp.concatenate([rows[1:], edge[None]] if reverse else [edge[None], rows[:-1]])
