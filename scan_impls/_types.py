"""Type aliases, and conversion to the type that a trace found."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters.ad import zeros_like_aval

PyTree = Any
Leaves = list[Any]
Step = Callable[[PyTree, PyTree], tuple[PyTree, PyTree]]
Scan = Callable[..., tuple[PyTree, PyTree]]


def type_name(value: Any) -> str:
    return f"{value.dtype}[{','.join(map(str, value.shape))}]"


def is_weak(value: Any) -> bool:
    return getattr(value, "weak_type", False)


def as_array(value: Any) -> Any:
    # The tangent of an integer is a NumPy array that JAX cannot convert.
    if isinstance(value, jax.Array) or getattr(value, "dtype", None) == jax.dtypes.float0:
        return value
    return jnp.asarray(value)


def zeros(aval: Any) -> jax.Array:
    """Zeros of this type, sharding included, but not weak."""
    if not jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended):
        return zeros_like_aval(aval.update(weak_type=False))
    # For a PRNG key JAX would make a zero tangent. The mask carries the sharding over.
    zero = lax.full((), 0, aval.dtype)
    return jnp.where(zeros_like_aval(aval.update(dtype=np.dtype(bool))), zero, zero)


def cast(types: list[Any], values: Leaves) -> Leaves:
    """Each value with the dtype and the weakness of its type."""
    return [_cast(*pair) for pair in zip(types, values, strict=True)]


def _cast(aval: Any, value: Any) -> jax.Array:
    value = as_array(value)
    if value.dtype == aval.dtype and is_weak(value) == is_weak(aval):
        return value
    if is_weak(aval):
        scalar = np.zeros((), aval.dtype).item()
        if jnp.result_type(scalar) == aval.dtype:
            # `full_like` is the one public function that makes a value weak.
            return jnp.vectorize(lambda element: lax.full_like(scalar, element))(value)
    return lax.convert_element_type(value, aval.dtype)
