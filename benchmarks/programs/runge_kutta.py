"""1,000 steps of the classical Runge-Kutta method on the Lotka-Volterra equations."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def advance(xp: ModuleType, y: Any, h: float = 0.01) -> Any:
    def slope(y: Any) -> Any:
        return xp.array([1.5 * y[0] - y[0] * y[1], y[0] * y[1] - 3 * y[1]])

    a = slope(y)
    b = slope(y + h / 2 * a)
    c = slope(y + h / 2 * b)
    return y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))


def integrate(start: Any) -> Any:
    return lax.scan(lambda y, _: (advance(jnp, y), y), start, None, length=1000)[1]


def build() -> Any:
    return integrate, (np.array([2.0, 1.0], "f"),)


def with_numpy(start: Any) -> Any:
    path = [start]
    for _ in range(999):
        path.append(advance(np, path[-1]))
    return np.stack(path)


EXPECTED_RESULT = with_numpy
