"""The gradient of a small recurrent network's loss, through 500 steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def loss(weights: Any, xs: Any) -> Any:
    def step(hidden: Any, x: Any) -> Any:
        hidden = jnp.tanh(weights @ hidden + x)
        return hidden, jnp.sum(hidden**2)

    return lax.scan(step, jnp.zeros(32), xs)[1].sum()


def build() -> Any:
    rng = np.random.default_rng(0)
    return jax.grad(loss), (
        0.1 * rng.standard_normal((32, 32), "f"),
        rng.standard_normal((500, 32), "f"),
    )


def with_numpy(weights: Any, xs: Any) -> Any:
    states = [np.zeros(32)]
    for x in xs:
        states.append(np.tanh(weights @ states[-1] + x))
    gradient, back = np.zeros((32, 32)), np.zeros(32)
    for before, after in zip(states[-2::-1], states[:0:-1], strict=True):
        inner = (back + 2 * after) * (1 - after**2)
        gradient, back = gradient + np.outer(inner, before), weights.T @ inner
    return gradient


EXPECTED_RESULT = with_numpy
