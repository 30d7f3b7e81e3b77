"""A scan that emits one scalar at each step.

The exponential moving average of a 1-D signal.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    signal = np.random.default_rng(0).normal(size=30_000).astype("float32")

    def fn(signal: Any) -> Any:
        def step(level: Any, sample: Any) -> Any:
            level = 0.9 * level + 0.1 * sample
            return level, level

        return lax.scan(step, jnp.float32(0), signal)[1]

    return fn, (jnp.asarray(signal),)
