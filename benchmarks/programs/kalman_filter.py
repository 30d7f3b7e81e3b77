"""A Kalman filter tracks 4 states through 1,000 observations of 2."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

MOTION, SENSOR = np.eye(4, dtype="f") + np.eye(4, k=2, dtype="f") / 10, np.eye(2, 4, dtype="f")


def update(xp: ModuleType, belief: Any, observed: Any) -> Any:
    mean, cov = MOTION @ belief[0], MOTION @ belief[1] @ MOTION.T + xp.eye(4) / 100
    gain = xp.linalg.solve(SENSOR @ cov @ SENSOR.T + xp.eye(2), SENSOR @ cov).T
    mean = mean + gain @ (observed - SENSOR @ mean)
    return (mean, cov - gain @ SENSOR @ cov), mean


def track(observations: Any) -> Any:
    return lax.scan(lambda b, y: update(jnp, b, y), (jnp.zeros(4), jnp.eye(4)), observations)[1]


def build() -> Any:
    return track, (np.random.default_rng(0).standard_normal((1000, 2), "f").cumsum(axis=0),)


def with_numpy(observations: Any) -> Any:
    belief, means = (np.zeros(4), np.eye(4)), []
    for observed in observations:
        belief, mean = update(np, belief, observed)
        means.append(mean)
    return np.stack(means)


EXPECTED_RESULT = with_numpy
