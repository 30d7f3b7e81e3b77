"""Steps of a smoother that take about 20 s on 2 cores, and three times that with SLOW=1."""

import os
import sys

import jax
import jax.numpy as jnp
from jax import lax

SWEEPS = 600 if os.environ.get("SLOW") else 200


@jax.jit
def step(x: jax.Array) -> jax.Array:
    return lax.fori_loop(0, SWEEPS, lambda _, y: jnp.tanh(y + 0.5 * jnp.roll(y, 1)), x)


@jax.jit
def evaluate(x: jax.Array) -> jax.Array:
    return jnp.mean(x**2)


state = jnp.linspace(0.0, 1.0, 20_000)
for number in range(int(sys.argv[1]) if sys.argv[1:] else 6_000):
    state = step(state)
    if number % 100 == 0:
        print(number, evaluate(state))
