# /// script
# dependencies = ["equinox"]
# ///
"""The gradient of an Equinox MLP's loss on a batch of 128, under filter_jit."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


@eqx.filter_jit
def gradient(model: Any, xs: Any) -> Any:
    found = eqx.filter_grad(lambda model: jnp.sum(jax.vmap(model)(xs) ** 2) / 2)(model)
    return [layer.weight for layer in found.layers]


def build() -> Any:
    model = eqx.nn.MLP(32, 8, 128, 3, activation=jnp.tanh, key=jax.random.PRNGKey(0))
    return gradient, (model, np.random.default_rng(0).standard_normal((128, 32), "f"))


def with_numpy(model: Any, xs: Any) -> Any:
    inputs = [xs]
    for layer in model.layers:
        back = inputs[-1] @ layer.weight.T + layer.bias
        inputs.append(np.tanh(back))
    found = []
    for layer, x in zip(model.layers[::-1], inputs[-2::-1], strict=True):
        found.append(back.T @ x)
        back = back @ layer.weight * (1 - x**2)
    return found[::-1]


EXPECTED_RESULT = with_numpy
