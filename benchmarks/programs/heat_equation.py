"""200 steps of a five-point stencil on a periodic grid of 128 by 128."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def diffuse(xp: ModuleType, u: Any) -> Any:
    return 0.6 * u + 0.1 * sum(xp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))


def simulate(u: Any) -> Any:
    return lax.fori_loop(0, 200, lambda _, u: diffuse(jnp, u), u)


def build() -> Any:
    return simulate, (np.random.default_rng(0).standard_normal((128, 128), "f"),)


def with_numpy(u: Any) -> Any:
    for _ in range(200):
        u = diffuse(np, u)
    return u


EXPECTED_RESULT = with_numpy
