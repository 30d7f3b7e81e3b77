"""A result's arrays, to tell whether two builds compute the same thing."""

import base64
import hashlib
import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

MAX_VALUES = 10_000_000  # Of all arrays together. Past it, evenly spaced ones stand for the rest.


def digest(tree: Any) -> str:
    """The same only where every bit is, which spares most comparisons the values themselves."""
    whole = hashlib.sha256()
    for array in _arrays(tree):
        whole.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return whole.hexdigest()


def encode(tree: Any) -> list[dict[str, Any]]:
    """Each array, in a type that NumPy alone can read."""
    arrays = list(_arrays(tree))
    stride = max(1, math.ceil(sum(array.size for array in arrays) / MAX_VALUES))
    encoded = []
    for array in arrays:
        is_inexact = jnp.issubdtype(array.dtype, jnp.inexact)
        values = array.ravel()[::stride]
        if array.dtype.type.__module__ != "numpy":  # Such as bfloat16 and int4.
            values = values.astype(np.float32 if is_inexact else np.int8)
        encoded.append(
            {
                "dtype": str(array.dtype),
                "shape": array.shape,
                "epsilon": float(jnp.finfo(array.dtype).eps) if is_inexact else 0.0,
                "stride": stride,
                "stored_as": values.dtype.str,
                "values": base64.b64encode(values.tobytes()).decode(),
            }
        )
    return encoded


def _arrays(tree: Any) -> Iterator[Any]:
    for leaf in jax.tree_util.tree_leaves(tree):
        if str(getattr(leaf, "dtype", "")).startswith("key<"):
            leaf = jax.random.key_data(leaf)
        array = np.asarray(leaf)
        # The gradient of an integer has the type float0, which holds nothing.
        if array.dtype.kind not in "OUSMm" and array.dtype != jax.dtypes.float0:
            yield array
