"""The gradient of a scan with many scalars in its carry.

The carry is a dict of 24 chained leaky units.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    names = [f"unit{k:02d}" for k in range(24)]
    drive = np.random.default_rng(0).normal(size=2_000).astype("float32")

    def loss(leak: Any, drive: Any) -> Any:
        def step(units: Any, feed: Any) -> Any:
            fresh = {}
            for name in names:
                fresh[name] = leak * units[name] + feed / (1.0 + units[name] ** 2)
                feed = 0.5 * units[name]
            return fresh, feed

        start = {name: jnp.float32(0.1) for name in names}
        return jnp.sum(lax.scan(step, start, drive)[1] ** 2)

    return jax.grad(loss), (jnp.float32(0.5), jnp.asarray(drive))
