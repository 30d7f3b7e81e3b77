"""The product of two matrices of 768 by 768, one of them transposed."""

from typing import Any

import numpy as np


def product(a: Any, b: Any) -> Any:
    return a @ b.T


def build() -> Any:
    return product, tuple(np.random.default_rng(0).standard_normal((2, 768, 768), "f"))


def with_numpy(a: Any, b: Any) -> Any:
    return product(a, b)


EXPECTED_RESULT = with_numpy
