"""The dispatch of a jitted update to a pytree of 300 small arrays."""

from typing import Any

import jax
import numpy as np


def decay(params: Any) -> Any:
    return jax.tree_util.tree_map(lambda p: 0.99 * p, params)


def build() -> Any:
    rng = np.random.default_rng(0)
    return decay, (
        {f"layer {n}": {name: rng.random(4, "f") for name in "wbg"} for n in range(100)},
    )


def with_numpy(params: Any) -> Any:
    return decay(params)


EXPECTED_RESULT = with_numpy
