"""A small summary of a result, to tell whether two revisions compute the same thing."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

PIECES = 256


def summarise(result: Any) -> list[dict[str, Any]]:
    """For each array: the first, least, mean and greatest value of each of its pieces."""
    summaries = []
    for leaf in jax.tree_util.tree_leaves(result):
        if isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            leaf = jax.random.key_data(leaf)
        array = np.asarray(leaf)
        if array.dtype.kind in "OUSMm":
            continue
        is_inexact = jnp.issubdtype(array.dtype, jnp.inexact)
        parts = [array.real, array.imag] if np.iscomplexobj(array) else [array]
        with np.errstate(all="ignore"):
            values = [
                float(value)
                for part in parts
                for piece in np.array_split(part.ravel(), max(1, min(PIECES, array.size)))
                for value in _landmarks(piece.astype(np.float64))
            ]
        summaries.append(
            {
                "type": f"{array.dtype}{list(array.shape)}",
                "epsilon": float(jnp.finfo(array.dtype).eps) if is_inexact else 0.0,
                "values": values,
            }
        )
    return summaries


def _landmarks(piece: Any) -> list[Any]:
    return [piece[0], piece.min(), piece.mean(), piece.max()] if piece.size else []
