"""Imports JAX in a new interpreter. The first call is that of the smallest program."""

from typing import Any

import jax.numpy as jnp
import numpy as np


def build() -> Any:
    return jnp.negative, (np.ones(1, "f"),)


def with_numpy(x: Any) -> Any:
    return -x


EXPECTED_RESULT = with_numpy
