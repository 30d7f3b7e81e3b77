"""1,000 leapfrog steps of Hamiltonian Monte Carlo, each with a logistic regression's gradient."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def trajectory(features: Any, labels: Any, momentum: Any) -> Any:
    def energy(w: Any) -> Any:
        return jnp.sum(jax.nn.softplus(-labels * (features @ w))) + w @ w / 2

    def step(_: Any, state: Any) -> Any:
        w = state[0] + 0.001 * state[1]
        return w, state[1] - 0.001 * jax.grad(energy)(w)

    return lax.fori_loop(0, 1000, step, (jnp.zeros(10), momentum))


def build() -> Any:
    rng = np.random.default_rng(0)
    features, labels = rng.standard_normal((200, 10), "f"), np.sign(rng.standard_normal(200, "f"))
    return trajectory, (features, labels, rng.standard_normal(10, "f"))


def with_numpy(features: Any, labels: Any, momentum: Any) -> Any:
    w = np.zeros(10)
    for _ in range(1000):
        w = w + 0.001 * momentum
        momentum = momentum - 0.001 * (
            w - labels / (1 + np.exp(labels * (features @ w))) @ features
        )
    return w, momentum


EXPECTED_RESULT = with_numpy
