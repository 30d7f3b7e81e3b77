"""A linear model's gradient, split over 4 CPU devices by pmap and summed by psum."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"


def gradient(features: Any, targets: Any, weights: Any) -> Any:
    own = jax.grad(lambda w: jnp.sum((features @ w - targets) ** 2) / 2)(weights)
    return lax.psum(own, "devices")


def build() -> Any:
    rng, spread = np.random.default_rng(0), jax.pmap(lambda x: x)
    data = rng.standard_normal((4, 512, 64), "f"), rng.standard_normal((4, 512), "f")
    return jax.pmap(gradient, "devices"), spread((*data, np.ones((4, 64), "f")))


def with_numpy(features: Any, targets: Any, weights: Any) -> Any:
    return np.tile(np.einsum("dn,dnk->k", features @ weights[0] - targets, features), (4, 1))


EXPECTED_RESULT = with_numpy
