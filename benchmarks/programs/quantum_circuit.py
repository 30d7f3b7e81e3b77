"""Two layers of two-qubit gates act on a state of 14 qubits, a complex tensor of that rank."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np


def circuit(xp: ModuleType, gates: Any, state: Any) -> Any:
    for gate, first in zip(gates, [*range(0, 13, 2), *range(1, 13, 2)], strict=True):
        turned = xp.tensordot(gate, state, ((2, 3), (first, first + 1)))
        state = xp.moveaxis(turned, (0, 1), (first, first + 1))
    return xp.sum(xp.abs(state) ** 2, axis=tuple(range(1, 14, 2)))


def build() -> Any:
    rng = np.random.default_rng(0)
    gates = np.linalg.qr(rng.normal(size=(13, 4, 4)) + 1j * rng.normal(size=(13, 4, 4)))[0]
    state = rng.normal(size=(2,) * 14) / 128
    return lambda *args: circuit(jnp, *args), (
        gates.reshape(13, 2, 2, 2, 2).astype("F"),
        state.astype("F"),
    )


def with_numpy(gates: Any, state: Any) -> Any:
    return circuit(np, gates, state)


EXPECTED_RESULT = with_numpy
