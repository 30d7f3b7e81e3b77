"""What every drop-in starts with: `lax.scan`'s arguments, checked and given fixed types."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import tree_leaves, tree_map

from scan_impls._checks import (
    check_carry_structure,
    check_carry_types,
    check_pair,
    scan_length,
    static_int,
)
from scan_impls._types import ArrayType, PyTree, Step, as_array, cast, is_weak, result_types


@dataclass(frozen=True)
class Loop:
    """A checked scan.

    `step` returns a carry of exactly the type of `init`, weakness included. Otherwise a weakly
    typed first call of a jitted step would lower to a second, nearly identical function.
    """

    step: Step
    init: PyTree
    xs: PyTree
    length: int
    reverse: bool
    unroll: int  # From 1 to the length, which means the same on every release.
    y_types: PyTree

    def first_index(self) -> jax.Array:
        return jnp.int32(self.length - 1 if self.reverse else 0)

    def next_index(self, index: jax.Array) -> jax.Array:
        return index - 1 if self.reverse else index + 1

    def first_state(self) -> PyTree:
        """Where `step_in_place` starts. No buffer is weak, as none stays weak once written."""
        ys = tree_map(lambda y: lax.full((self.length, *y.shape), 0, y.dtype), self.y_types)
        return self.first_index(), self.init, ys

    def step_in_place(self, state: PyTree, xs: PyTree) -> PyTree:
        """Advance `(index, carry, ys)`: read one row of `xs` and write that row of `ys`."""
        index, carry, ys = state
        carry, y = self.step(carry, read_row(xs, index))
        ys = tree_map(lambda rows, row: lax.dynamic_update_index_in_dim(rows, row, index, 0), ys, y)
        return self.next_index(index), carry, ys

    def result(self, state: PyTree) -> tuple[PyTree, PyTree]:
        _, carry, ys = state
        return carry, cast(self.y_types, ys)


def prepare(
    f: Step, init: PyTree, xs: PyTree, length: int | None, reverse: bool, unroll: int | bool
) -> Loop:
    if not callable(f):
        raise TypeError(f"The step `f` must be callable, but it is {f!r}. Pass it first.")
    length = scan_length(xs, length)
    if unroll is not False and (unroll is True or static_int("unroll", unroll, minimum=0) == 0):
        unroll = length
    init, xs = tree_map(as_array, (init, xs))
    x_types = tree_map(lambda x: ArrayType(x.shape[1:], x.dtype, is_weak(x)), xs)
    seen, returned, y_types = _settle_types(f, init, x_types)

    def step(carry: PyTree, x: PyTree) -> tuple[PyTree, PyTree]:
        carry, y = f(cast(seen, carry), cast(x_types, x))
        return cast(returned, carry), cast(y_types, y)

    unroll = max(1, min(int(unroll), length))
    return Loop(step, cast(returned, init), xs, length, bool(reverse), unroll, y_types)


def _settle_types(f: Step, init: PyTree, x_types: PyTree) -> tuple[PyTree, PyTree, PyTree]:
    """The types of the carry that `f` sees, of the carry that it returns, and of its output.

    As in `lax.scan`, a weakly typed carry is promoted once if the step changes its dtype, and
    otherwise looks weak to every step.
    """

    def trace(carry_types: PyTree) -> tuple[PyTree, PyTree]:
        def call(carry: PyTree) -> tuple[PyTree, PyTree]:
            x = tree_map(ArrayType.zeros, x_types)
            return check_pair(f(cast(carry_types, carry), cast(x_types, x)))

        return result_types(call, init)

    given = tree_map(lambda leaf: ArrayType(leaf.shape, leaf.dtype, is_weak(leaf)), init)
    returned, y_types = trace(given)
    check_carry_structure(given, returned)
    seen = tree_map(_promote, given, returned)
    if tree_leaves(seen) != tree_leaves(given):
        returned, y_types = trace(seen)
    check_carry_types(seen, returned)
    return seen, returned, y_types


def _promote(given: ArrayType, returned: ArrayType) -> ArrayType:
    if not given.weak or given.dtype == returned.dtype:
        return given
    dtype = jnp.result_type(given.dtype.type(0).item(), returned.dtype)
    return ArrayType(given.shape, dtype, weak=False)


def read_row(xs: PyTree, index: jax.Array) -> PyTree:
    return tree_map(lambda x: lax.dynamic_index_in_dim(x, index, keepdims=False), xs)


def join_rows(parts: list[PyTree], reverse: bool) -> PyTree:
    """Concatenate outputs, given in the order in which they were computed."""
    ordered = parts[::-1] if reverse else parts
    return tree_map(lambda *leaves: jnp.concatenate(leaves), *ordered)


def as_rows(y: PyTree) -> PyTree:
    """One step's output as a sequence of length 1."""
    return tree_map(lambda leaf: lax.expand_dims(leaf, [0]), y)


def slice_rows(xs: PyTree, start: int, stop: int) -> PyTree:
    return tree_map(lambda x: lax.slice_in_dim(x, start, stop), xs)


def block_size(steps: int, fan_out: int) -> int:
    """The smallest power of `fan_out` that splits `steps` into at most `fan_out` blocks."""
    size = 1
    while size * fan_out < steps:
        size *= fan_out
    return size
