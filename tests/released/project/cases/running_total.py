"""An example. Each file here with a `build` function is a benchmark."""

import jax.numpy as jnp
from jax import lax

SIZES = [1_000, 10_000, 100_000]


def build(size):
    def running_total(xs):
        return lax.scan(lambda total, x: (total + x, total), 0.0, xs)[1]

    return running_total, (jnp.ones(size),)
