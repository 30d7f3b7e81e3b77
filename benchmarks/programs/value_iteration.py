"""Value iteration over 500 states and 8 actions, in a while_loop until it settles."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def solve(rewards: Any, successors: Any) -> Any:
    def improve(values: Any) -> Any:
        return (rewards + 0.95 * values[0][successors]).max(axis=1), values[0]

    start = jnp.zeros(500), jnp.ones(500)
    return lax.while_loop(lambda v: jnp.abs(v[0] - v[1]).max() > 1e-4, improve, start)[0]


def build() -> Any:
    rng = np.random.default_rng(0)
    return solve, (rng.random((500, 8), "f"), rng.integers(0, 500, (500, 8), "i"))


def with_numpy(rewards: Any, successors: Any) -> Any:
    values = np.zeros(500)
    for _ in range(250):
        values = (rewards + 0.95 * values[successors]).max(axis=1)
    return values


EXPECTED_RESULT = with_numpy
