"""16 random-walk Metropolis chains under vmap draw from a normal, and split a key at each step."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

RESULT_TOLERANCE = 0.1  # The moments of random draws.


def chain(key: Any, centre: Any) -> Any:
    def step(carry: Any, _: Any) -> Any:
        key, x = carry
        key, move, accept = jax.random.split(key, 3)
        proposed = x + 1.5 * jax.random.normal(move, (2,))
        gain = (jnp.sum((x - centre) ** 2) - jnp.sum((proposed - centre) ** 2)) / 2
        x = jnp.where(jnp.log(jax.random.uniform(accept)) < gain, proposed, x)
        return (key, x), x

    return lax.scan(step, (key, centre), None, length=1000)[1]


def moments(centre: Any) -> Any:
    draws = jax.vmap(chain, (0, None))(jax.random.split(jax.random.PRNGKey(0), 16), centre)
    return draws.mean((0, 1)), draws.std((0, 1))


def build() -> Any:
    return moments, (np.array([3.0, -2.0], "f"),)


def with_numpy(centre: Any) -> Any:
    return centre, np.ones(2)


EXPECTED_RESULT = with_numpy
