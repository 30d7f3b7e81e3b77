"""Decodes 128 tokens one by one, with attention over a cache that a fori_loop updates."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def attend(xp: ModuleType, cache: Any, query: Any, step: Any) -> Any:
    scores = xp.where(xp.arange(128) <= step, xp.einsum("htd,hd->ht", cache, query) / 6, -1e9)
    weights = xp.exp(scores - scores.max(axis=1, keepdims=True))
    return xp.einsum("ht,htd->hd", weights / weights.sum(axis=1, keepdims=True), cache)


def decode(tokens: Any) -> Any:
    def body(step: Any, carry: Any) -> Any:
        cache, last = carry
        query = tokens[step] + last / 2
        cache = lax.dynamic_update_slice(cache, query[:, None], (0, step, 0))
        return cache, attend(jnp, cache, query, step)

    return lax.fori_loop(0, 128, body, (jnp.zeros((4, 128, 32)), jnp.zeros((4, 32))))[0]


def build() -> Any:
    return decode, (0.5 * np.random.default_rng(0).standard_normal((128, 4, 32), "f"),)


def with_numpy(tokens: Any) -> Any:
    cache, last = np.zeros((4, 128, 32)), 0
    for step, token in enumerate(tokens):
        cache[:, step] = token + last / 2
        last = attend(np, cache, cache[:, step], step)
    return cache


EXPECTED_RESULT = with_numpy
