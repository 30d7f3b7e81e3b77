"""A scan with an `io_callback` in each step.

It hands its running total to a do-nothing host function on each of 1,000 steps.
"""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.experimental import io_callback


def build() -> Any:
    def fn(xs: Any) -> Any:
        def step(total: Any, x: Any) -> Any:
            io_callback(lambda value: None, None, total, ordered=True)
            return total + x, None

        return lax.scan(step, jnp.float32(0), xs)[0]

    return fn, (jnp.ones(1_000, "float32"),)
