"""Average a rank-8 probability table over one axis with per-row weights, then take logs.

On some releases this kills its process, so it is no part of the suite.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np


def build() -> Any:
    rng = np.random.default_rng(0)
    table = rng.uniform(0.1, 1, size=(6, 3, 5) + (7,) * 5).astype("float32")
    weights = rng.uniform(0.1, 1, size=(6, 3, 5)).astype("float32")

    def fn(table: Any, weights: Any) -> Any:
        return jnp.log((table * weights.reshape(weights.shape + (1,) * 5)).sum(2))

    return fn, (jnp.asarray(table), jnp.asarray(weights))
