"""The reference case: always run on one release, it shows how the machine's own speed moves."""

from typing import Any

import jax.numpy as jnp
from jax import lax


def build() -> Any:
    def horner(coefficients: Any, x: Any) -> Any:
        return lax.scan(lambda y, c: (y * x + c, None), jnp.zeros_like(x), coefficients)[0]

    return horner, (jnp.linspace(-1.0, 1.0, 10_000), jnp.linspace(0.0, 0.9, 100))
