"""The gradient of 24 residual layers, stacked in a scan under remat."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def loss(layers: Any, x: Any) -> Any:
    @jax.checkpoint
    def layer(x: Any, weights: Any) -> Any:
        return x + jnp.tanh(x @ weights), None

    return jnp.sum(lax.scan(layer, x, layers)[0] ** 2) / 2


def build() -> Any:
    rng = np.random.default_rng(0)
    return jax.grad(loss), (
        0.02 * rng.standard_normal((24, 96, 96), "f"),
        rng.standard_normal((32, 96), "f"),
    )


def with_numpy(layers: Any, x: Any) -> Any:
    inputs = [x]
    for weights in layers:
        inputs.append(inputs[-1] + np.tanh(inputs[-1] @ weights))
    back, gradient = inputs.pop(), []
    for weights, x in zip(layers[::-1], inputs[::-1], strict=True):
        inner = back * (1 - np.tanh(x @ weights) ** 2)
        gradient.append(x.T @ inner)
        back = back + inner @ weights.T
    return np.stack(gradient[::-1])


EXPECTED_RESULT = with_numpy
