"""The edit distance of two strings of 150 letters, by one scan inside another."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax


def distance(first: Any, second: Any) -> Any:
    def next_row(above: Any, letter: Any) -> Any:
        def cell(left: Any, others: Any) -> Any:
            diagonal, up, other = others
            best = jnp.minimum(jnp.minimum(left, up) + 1, diagonal + (letter != other))
            return best, best

        rest = lax.scan(cell, above[0] + 1, (above[:-1], above[1:], second))[1]
        return jnp.concatenate([above[:1] + 1, rest]), None

    return lax.scan(next_row, jnp.arange(len(second) + 1), first)[0]


def build() -> Any:
    return distance, tuple(np.random.default_rng(0).integers(0, 4, (2, 150), "i"))


def with_numpy(first: Any, second: Any) -> Any:
    row = columns = np.arange(len(second) + 1)
    for letter in first:
        row = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (letter != second))]
        row = np.minimum.accumulate(row - columns) + columns
    return row


EXPECTED_RESULT = with_numpy
