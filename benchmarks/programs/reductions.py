"""A layer norm, a softmax, column sums and a sum of squared differences of a million values."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np


def reduce(xp: ModuleType, x: Any) -> Any:
    normed = (x - x.mean(axis=1, keepdims=True)) / xp.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    odds = xp.exp(x - x.max(axis=1, keepdims=True))
    return normed, odds / odds.sum(axis=1, keepdims=True), x.sum(axis=0), xp.sum(xp.diff(x) ** 2)


def build() -> Any:
    return lambda x: reduce(jnp, x), (np.random.default_rng(0).standard_normal((1024, 1024), "f"),)


def with_numpy(x: Any) -> Any:
    return reduce(np, x)


EXPECTED_RESULT = with_numpy
