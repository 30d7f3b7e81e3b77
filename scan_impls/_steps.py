"""A scan over flat lists of arrays, and the moves that the drop-ins are made of."""

import jax
import jax.numpy as jnp
from jax import lax

from scan_impls._trace import Trace
from scan_impls._types import Leaves, as_array, cast, zeros

# The index of the next step, the carry, and the buffers of the outputs.
State = tuple[jax.Array, Leaves, Leaves]


class Steps:
    """A traced step with the arrays that it runs on.

    `step` returns a carry of exactly the type of `init`, weakness included. Otherwise a weakly
    typed first call of a jitted step would lower to a second, nearly identical function.
    """

    def __init__(
        self,
        trace: Trace,
        consts: Leaves,
        init: Leaves,
        xs: Leaves,
        length: int,
        reverse: bool,
        unroll: int,
    ) -> None:
        self.trace, self.consts = trace, consts
        self.init, self.xs = self.typed_carry(init), [as_array(x) for x in xs]
        self.length, self.reverse, self.unroll = length, reverse, unroll

    def typed_carry(self, carry: Leaves) -> Leaves:
        return cast(self.trace.carry_types, carry)

    def typed_ys(self, ys: Leaves) -> Leaves:
        return cast(self.trace.y_types, ys)

    def step(self, carry: Leaves, x: Leaves) -> tuple[Leaves, Leaves]:
        results = jax.core.eval_jaxpr(self.trace.jaxpr, self.consts, *carry, *x)
        return self.typed_carry(results[: len(carry)]), self.typed_ys(results[len(carry) :])

    def first_index(self) -> jax.Array:
        return jnp.int32(self.length - 1 if self.reverse else 0)

    def next_index(self, index: jax.Array) -> jax.Array:
        return index - 1 if self.reverse else index + 1

    def buffers(self, length: int) -> Leaves:
        """Zeros for the outputs of `length` steps. None is weak, as none stays so once written."""
        return [lax.broadcast(zeros(y), [length]) for y in self.trace.y_types]

    def first_state(self) -> State:
        """Where `step_in_place` starts."""
        return self.first_index(), self.init, self.buffers(self.length)

    def step_in_place(self, state: State, xs: Leaves) -> State:
        """Read one row of `xs` and write that row of the outputs."""
        index, carry, ys = state
        carry, y = self.step(carry, read_row(xs, index))
        ys = [lax.dynamic_update_index_in_dim(*pair, index, 0) for pair in zip(ys, y, strict=True)]
        return self.next_index(index), carry, ys


def read_row(xs: Leaves, index: jax.Array) -> Leaves:
    return [lax.dynamic_index_in_dim(x, index, keepdims=False) for x in xs]


def join_rows(parts: list[Leaves], reverse: bool) -> Leaves:
    """Concatenate outputs, given in the order in which they were computed."""
    ordered = parts[::-1] if reverse else parts
    return [jnp.concatenate(leaves) for leaves in zip(*ordered, strict=True)]


def as_rows(y: Leaves) -> Leaves:
    """One step's output as a sequence of length 1."""
    return [lax.expand_dims(leaf, [0]) for leaf in y]


def slice_rows(xs: Leaves, start: int, stop: int) -> Leaves:
    return [lax.slice_in_dim(x, start, stop) for x in xs]


def block_size(steps: int, fan_out: int) -> int:
    """The smallest power of `fan_out` that splits `steps` into at most `fan_out` blocks."""
    size = 1
    while size * fan_out < steps:
        size *= fan_out
    return size
