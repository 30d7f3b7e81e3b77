"""Arithmetic, indexing and a gradient on small arrays, one operation at a time and without jit."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

JIT = False


def descend(x: Any) -> Any:
    for step in range(10):
        x = x - 0.1 * jax.grad(lambda x: jnp.sum(jnp.sin(x) * 2))(x)
        x = x.at[step].set(jnp.mean(x[:4]))
    return x


def build() -> Any:
    return descend, (np.random.default_rng(0).standard_normal(16, "f"),)


def with_numpy(x: Any) -> Any:
    for step in range(10):
        x = x - 0.2 * np.cos(x)
        x[step] = x[:4].mean()
    return x


EXPECTED_RESULT = with_numpy
