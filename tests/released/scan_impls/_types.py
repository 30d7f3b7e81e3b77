"""Type aliases, and the type of an array as a scan sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import tree_map, tree_structure, tree_unflatten

PyTree = Any
Step = Callable[[PyTree, PyTree], tuple[PyTree, PyTree]]
Scan = Callable[..., tuple[PyTree, PyTree]]


@dataclass(frozen=True)
class ArrayType:
    """Like `jax.ShapeDtypeStruct`, which on old releases forgets that a type is weak."""

    shape: tuple[int, ...]
    dtype: Any
    weak: bool

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    def zeros(self) -> jax.Array:
        return lax.full(self.shape, 0, self.dtype)

    def cast(self, value: Any) -> jax.Array:
        """`value` with this dtype and weakness."""
        value = as_array(value)
        if value.dtype == self.dtype and is_weak(value) == self.weak:
            return value
        if self.weak:
            scalar = np.zeros((), self.dtype).item()
            if jnp.result_type(scalar) == self.dtype:
                # `full_like` is the one public function that makes a value weak.
                return jnp.vectorize(lambda element: lax.full_like(scalar, element))(value)
        return lax.convert_element_type(value, self.dtype)


def as_array(value: Any) -> jax.Array:
    return value if isinstance(value, jax.Array) else jnp.asarray(value)


def is_weak(value: Any) -> bool:
    return getattr(value, "weak_type", False)


def cast(types: PyTree, values: PyTree) -> PyTree:
    return tree_map(ArrayType.cast, types, values)


def result_types(function: Callable[..., PyTree], *args: PyTree) -> PyTree:
    """The `ArrayType`s of `function(*args)`, found without running it."""
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    types = [ArrayType(aval.shape, aval.dtype, is_weak(aval)) for aval in jaxpr.out_avals]
    return tree_unflatten(tree_structure(shapes), types)
