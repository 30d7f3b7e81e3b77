"""The gradient of a complex `associative_scan`.

A linear recurrence of 32 steps. Watch its compile time.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    drive = np.random.default_rng(0).normal(size=(32, 8)).astype("float32")

    def loss(angle: Any, drive: Any) -> Any:
        pole = jnp.broadcast_to(0.9 * jnp.exp(1j * angle), drive.shape)

        def merge(early: Any, late: Any) -> Any:
            return early[0] * late[0], late[0] * early[1] + late[1]

        return jnp.sum(lax.associative_scan(merge, (pole, drive.astype("complex64")))[1].real)

    return jax.grad(loss), (jnp.linspace(0.0, 1.0, 8), jnp.asarray(drive))
