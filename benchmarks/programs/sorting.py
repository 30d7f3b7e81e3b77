"""A sort, an argsort, a top_k and a searchsorted over 30,000 values."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def order(x: Any) -> Any:
    ordered = jnp.sort(x.ravel())
    return ordered, jnp.argsort(x), lax.top_k(x, 5)[0], jnp.searchsorted(ordered, x[0])


def build() -> Any:
    return order, (np.random.default_rng(0).permutation(30_000).astype("f").reshape(30, 1000),)


def with_numpy(x: Any) -> Any:
    ordered = np.sort(x.ravel())
    return ordered, np.argsort(x), -np.sort(-x)[:, :5], np.searchsorted(ordered, x[0])


EXPECTED_RESULT = with_numpy
