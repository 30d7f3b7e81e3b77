"""Trains for 2 s, and now and then smooths its residuals. Only that slows down in 0.11.1."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

rng = np.random.default_rng(0)
x = jnp.asarray(rng.normal(size=(6000, 16)), "float32")
y = x.sum(1)


def residuals(weights: jax.Array) -> jax.Array:
    return jnp.tanh(x @ weights).sum(1) - y


@jax.jit
def step(weights: jax.Array) -> jax.Array:
    return weights - 1e-3 * jax.grad(lambda w: jnp.mean(residuals(w) ** 2))(weights)


@jax.jit
def evaluate(weights: jax.Array) -> jax.Array:
    def smooth(level: jax.Array, value: jax.Array) -> tuple[jax.Array, jax.Array]:
        level = 0.9 * level + 0.1 * value
        return level, level

    return lax.scan(smooth, jnp.float32(0), residuals(weights))[1].std()


weights = jnp.asarray(rng.normal(size=(16, 32)) / 10, "float32")
for number in range(2000):
    weights = step(weights)
    if number % 100 == 0:
        print(number, evaluate(weights))
