"""A result's arrays, to tell whether two builds compute the same thing."""

import base64
import hashlib
import itertools
import math
import numbers
from collections import deque
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

MAX_VALUES = 10_000_000  # Of all arrays together. Past it, evenly spaced ones stand for the rest.
_ALWAYS_WHOLE = 10_000
_DEEPEST_OBJECT = 4  # Objects may refer to each other in a circle.


def digest(tree: Any) -> str | None:
    """A digest that spares most comparisons the values themselves. None if it holds none."""
    whole, arrays = hashlib.sha256(), list(named_arrays(tree))
    for name, array in arrays:
        whole.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    whole.update(repr(texts).encode() if (texts := _texts(tree)) else b"")
    return whole.hexdigest() if arrays or texts else None


def encode(tree: Any) -> list[dict[str, Any]]:
    """Each array with its name, in a type that NumPy alone can read."""
    arrays, encoded = list(named_arrays(tree)), []
    least_stride = math.ceil(sum(array.size for _, array in arrays) / MAX_VALUES)
    for name, array in arrays:
        # A stride that shares a factor with the shape would never meet some of the columns.
        strides = itertools.count(least_stride if array.size > _ALWAYS_WHOLE else 1)
        stride = next(each for each in strides if math.gcd(each, array.size) == 1)
        is_inexact = jnp.issubdtype(array.dtype, jnp.inexact)
        values = array.ravel()[::stride]
        if array.dtype.type.__module__ != "numpy":  # Such as bfloat16 and int4.
            values = values.astype(np.float32 if is_inexact else np.int8)
        encoded.append(
            {
                "name": name,
                "dtype": str(array.dtype),
                "shape": array.shape,
                "epsilon": float(jnp.finfo(array.dtype).eps) if is_inexact else 0.0,
                "stride": stride,
                "stored_as": values.dtype.str,
                "values": base64.b64encode(values.tobytes()).decode(),
            }
        )
    return encoded + [
        {"name": name, "dtype": "text", "shape": (), "epsilon": 0.0, "stride": 1, "text": text}
        for name, text in _texts(tree)
    ]


def _texts(tree: Any) -> list[tuple[str, str]]:
    """Those inside plain objects are left out, since they are mostly names and addresses."""
    return [(place, leaf) for place, leaf in _leaves(tree) if isinstance(leaf, str)]


def named_arrays(tree: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each array with its place, such as `['loss']`. It also looks inside plain objects."""
    for place, leaf in _leaves(tree):
        if str(getattr(leaf, "dtype", "")).startswith("key<"):
            leaf = jax.random.key_data(leaf)
        if hasattr(leaf, "__array__") or isinstance(leaf, numbers.Number):
            array = np.asarray(leaf)
            # The gradient of an integer has the type float0, which holds nothing.
            if array.dtype.kind not in "OUSMm" and array.dtype != jax.dtypes.float0:
                yield name + place, array
            elif array.dtype.kind == "O" and depth < _DEEPEST_OBJECT:  # As a table with text is.
                yield from named_arrays(array.ravel().tolist(), name + place, depth + 1)
        elif depth < _DEEPEST_OBJECT:
            for attribute, value in _attributes(leaf):
                yield from named_arrays(value, f"{name}{place}.{attribute}", depth + 1)


def _leaves(tree: Any) -> list[tuple[str, Any]]:
    if not hasattr(jax.tree_util, "tree_flatten_with_path"):  # Before 0.4.6.
        return [(f"[{i}]", leaf) for i, leaf in enumerate(jax.tree_util.tree_leaves(tree))]
    found = jax.tree_util.tree_flatten_with_path(tree)[0]
    return [(jax.tree_util.keystr(path), leaf) for path, leaf in found]


def _attributes(leaf: Any) -> list[tuple[str, Any]]:
    """What a plain object holds. That of a subclass of dict, list or tuple is its items."""
    if isinstance(leaf, Mapping):
        return [(str(key), leaf[key]) for key in sorted(leaf, key=str)]
    if isinstance(leaf, list | tuple | deque):
        return [(str(index), item) for index, item in enumerate(leaf)]
    if isinstance(leaf, type | ModuleType | FunctionType):
        return []
    slots = (name for kind in type(leaf).__mro__ for name in vars(kind).get("__slots__", ()))
    names = sorted({*getattr(leaf, "__dict__", ()), *slots})
    return [(name, getattr(leaf, name, None)) for name in names if not name.startswith("__")]
