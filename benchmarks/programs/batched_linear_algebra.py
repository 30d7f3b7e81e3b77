"""Cholesky factors, solutions and eigenvalues of 256 matrices of 12 by 12."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np


def factor(xp: ModuleType, matrices: Any, b: Any) -> Any:
    return xp.linalg.cholesky(matrices), xp.linalg.solve(matrices, b), xp.linalg.eigvalsh(matrices)


def build() -> Any:
    rng = np.random.default_rng(0)
    roots = rng.standard_normal((256, 12, 24), "f")
    return lambda *args: factor(jnp, *args), (
        roots @ roots.swapaxes(1, 2),
        rng.standard_normal((256, 12, 1), "f"),
    )


def with_numpy(matrices: Any, b: Any) -> Any:
    return factor(np, matrices, b)


EXPECTED_RESULT = with_numpy
