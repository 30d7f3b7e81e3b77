"""A convolution of 3 by 3 over 16 channels, a relu and a max pool, on 8 images of 34 by 34."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def layer(images: Any, kernel: Any) -> Any:
    layout = ("NHWC", "HWIO", "NHWC")
    x = lax.conv_general_dilated(images, kernel, (1, 1), "VALID", dimension_numbers=layout)
    return lax.reduce_window(jax.nn.relu(x), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


def build() -> Any:
    rng = np.random.default_rng(0)
    return layer, (
        rng.standard_normal((8, 34, 34, 16), "f"),
        rng.standard_normal((3, 3, 16, 32), "f"),
    )


def with_numpy(images: Any, kernel: Any) -> Any:
    x = sum(images[:, i : i + 32, j : j + 32] @ kernel[i, j] for i, j in np.ndindex(3, 3))
    return np.maximum(x, 0).reshape(8, 16, 2, 16, 2, 32).max(axis=(2, 4))


EXPECTED_RESULT = with_numpy
