"""128 bodies attract each other in pairs, for 30 steps."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def move(xp: ModuleType, places: Any, speeds: Any) -> Any:
    apart = places[None] - places[:, None]
    pull = (xp.sum(apart**2, axis=-1, keepdims=True) + 0.1) ** -1.5
    speeds = speeds + 1e-4 * xp.sum(apart * pull, axis=1)
    return places + 0.01 * speeds, speeds


def simulate(places: Any, speeds: Any) -> Any:
    return lax.fori_loop(0, 30, lambda _, state: move(jnp, *state), (places, speeds))


def build() -> Any:
    return simulate, tuple(np.random.default_rng(0).standard_normal((2, 128, 3), "f"))


def with_numpy(places: Any, speeds: Any) -> Any:
    for _ in range(30):
        places, speeds = move(np, places, speeds)
    return places, speeds


EXPECTED_RESULT = with_numpy
