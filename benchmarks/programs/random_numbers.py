"""Draws 100,000 values each from a normal, a uniform and a categorical distribution."""

from typing import Any

import jax
import numpy as np

RESULT_TOLERANCE = 0.03  # The moments of random draws.


def draw(seed: Any, logits: Any) -> Any:
    keys, shape = jax.random.split(jax.random.PRNGKey(seed), 3), (100_000,)
    normal, uniform = jax.random.normal(keys[0], shape), jax.random.uniform(keys[1], shape)
    return normal.std(), uniform.mean(), jax.random.categorical(keys[2], logits, shape=shape).mean()


def build() -> Any:
    return draw, (0, np.log(np.array([0.1, 0.2, 0.3, 0.4], "f")))


def with_numpy(seed: Any, logits: Any) -> Any:
    return 1.0, 0.5, np.exp(logits) @ np.arange(4)


EXPECTED_RESULT = with_numpy
