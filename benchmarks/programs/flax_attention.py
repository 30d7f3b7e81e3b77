# /// script
# dependencies = ["flax"]
# ///
"""flax's multi-head self-attention over 4 sequences of 128 tokens."""

from typing import Any

import numpy as np
from flax import linen


def build() -> Any:
    rng = np.random.default_rng(0)
    shapes = {"query": (64, 4, 16), "key": (64, 4, 16), "value": (64, 4, 16), "out": (4, 16, 64)}
    params = {
        name: {"kernel": rng.standard_normal(shape, "f") / 8} for name, shape in shapes.items()
    }
    model = linen.MultiHeadDotProductAttention(num_heads=4, use_bias=False)
    return lambda p, x: model.apply({"params": p}, x, x), (
        params,
        rng.standard_normal((4, 128, 64), "f"),
    )


def with_numpy(params: Any, x: Any) -> Any:
    q, k, v = (
        np.tensordot(x, params[name]["kernel"], 1).swapaxes(1, 2)
        for name in ("query", "key", "value")
    )
    odds = np.exp(q @ k.swapaxes(2, 3) / 4)
    mixed = odds / odds.sum(axis=-1, keepdims=True) @ v
    return np.tensordot(mixed.swapaxes(1, 2), params["out"]["kernel"], 2)


EXPECTED_RESULT = with_numpy
