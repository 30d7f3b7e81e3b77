"""20,000 points and frames are turned by matrices of 3 by 3, under vmap."""

from typing import Any

import jax
import numpy as np


def turn(rotation: Any, frame: Any, point: Any) -> Any:
    return rotation @ frame @ rotation.T, rotation @ point


def build() -> Any:
    rng = np.random.default_rng(0)
    return jax.vmap(turn), (
        *rng.standard_normal((2, 20_000, 3, 3), "f"),
        rng.standard_normal((20_000, 3), "f"),
    )


def with_numpy(rotations: Any, frames: Any, points: Any) -> Any:
    return rotations @ frames @ rotations.swapaxes(1, 2), (rotations @ points[..., None])[..., 0]


EXPECTED_RESULT = with_numpy
