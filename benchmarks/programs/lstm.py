"""An LSTM of width 64 reads a batch of 8 sequences of 200 steps."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def cell(xp: ModuleType, weights: Any, state: Any, x: Any) -> Any:
    hidden, memory = state
    i, f, o, g = xp.split(xp.concatenate([x, hidden], axis=1) @ weights, 4, axis=1)
    memory = memory / (1 + xp.exp(-f)) + xp.tanh(g) / (1 + xp.exp(-i))
    hidden = xp.tanh(memory) / (1 + xp.exp(-o))
    return (hidden, memory), hidden


def read(weights: Any, xs: Any) -> Any:
    zeros = jnp.zeros((8, 64))
    return lax.scan(lambda state, x: cell(jnp, weights, state, x), (zeros, zeros), xs)[1]


def build() -> Any:
    rng = np.random.default_rng(0)
    return read, (0.1 * rng.standard_normal((96, 256), "f"), rng.standard_normal((200, 8, 32), "f"))


def with_numpy(weights: Any, xs: Any) -> Any:
    state, outputs = np.zeros((2, 8, 64)), []
    for x in xs:
        state, hidden = cell(np, weights, state, x)
        outputs.append(hidden)
    return np.stack(outputs)


EXPECTED_RESULT = with_numpy
