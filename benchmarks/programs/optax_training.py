# /// script
# dependencies = ["optax"]
# ///
"""optax's Adam, with clipping, fits a linear model in a scan of 300 steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax


def fit(features: Any, targets: Any) -> Any:
    optimizer = optax.chain(optax.clip_by_global_norm(1e3), optax.adam(0.01))

    def step(carry: Any, _: Any) -> Any:
        weights, state = carry
        gradient = jax.grad(lambda w: optax.l2_loss(features @ w, targets).mean())(weights)
        updates, state = optimizer.update(gradient, state)
        return (optax.apply_updates(weights, updates), state), None

    return lax.scan(step, (jnp.zeros(32), optimizer.init(jnp.zeros(32))), None, length=300)[0][0]


def build() -> Any:
    rng = np.random.default_rng(0)
    return fit, (rng.standard_normal((256, 32), "f"), rng.standard_normal(256, "f"))


def with_numpy(features: Any, targets: Any) -> Any:
    return np.linalg.lstsq(features, targets, rcond=None)[0]


EXPECTED_RESULT = with_numpy
