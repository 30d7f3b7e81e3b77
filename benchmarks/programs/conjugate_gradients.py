"""jax.scipy's conjugate gradients solve a tridiagonal system of 10,000, given as a function."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.sparse.linalg import cg


def apply(xp: ModuleType, x: Any) -> Any:
    return 2.01 * x - xp.roll(x, 1) - xp.roll(x, -1)


def solve(b: Any) -> Any:
    return cg(lambda x: apply(jnp, x), b, tol=1e-6, maxiter=300)[0]


def build() -> Any:
    return solve, (np.random.default_rng(0).standard_normal(10_000, "f"),)


def with_numpy(b: Any) -> Any:
    return np.fft.ifft(np.fft.fft(b) / np.fft.fft(apply(np, np.eye(1, len(b))[0]))).real


EXPECTED_RESULT = with_numpy
