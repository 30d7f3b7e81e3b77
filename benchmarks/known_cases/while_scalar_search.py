"""A `while_loop` over scalars.

It walks along an array until the running total passes a budget.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    costs = np.random.default_rng(0).integers(1, 5, size=300_000).astype("int32")

    def fn(costs: Any, budget: Any) -> Any:
        def spend(state: Any) -> Any:
            pos, total = state
            return pos + 1, total + costs[pos]

        return lax.while_loop(lambda s: s[1] < budget, spend, (jnp.int32(0), jnp.int32(0)))

    return fn, (jnp.asarray(costs), jnp.int32(costs.sum() - 10))
