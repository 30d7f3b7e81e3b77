"""A `fori_loop` that reads a large intermediate array.

It transforms the array, samples it in the loop, and then rescales it. Watch its `temp_bytes`.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

DONATE = (0,)


def build() -> Any:
    field = np.random.default_rng(0).normal(size=2**21).astype("float32")

    def fn(field: Any) -> Any:
        squashed = jnp.tanh(field)
        peak = lax.fori_loop(
            0, 16, lambda k, top: jnp.maximum(top, squashed[1000 * k]), jnp.float32(0.1)
        )
        return squashed / peak

    return fn, (jnp.asarray(field),)
