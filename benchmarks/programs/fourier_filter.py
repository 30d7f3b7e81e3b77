"""Blurs 8 images of 256 by 256 by a real FFT and its inverse."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np


def blur(xp: ModuleType, images: Any) -> Any:
    frequencies = xp.fft.fftfreq(256)[:, None] ** 2 + xp.fft.rfftfreq(256) ** 2
    return xp.fft.irfft2(xp.fft.rfft2(images) * xp.exp(-50 * frequencies))


def build() -> Any:
    return lambda x: blur(jnp, x), (np.random.default_rng(0).standard_normal((8, 256, 256), "f"),)


def with_numpy(images: Any) -> Any:
    return blur(np, images)


EXPECTED_RESULT = with_numpy
