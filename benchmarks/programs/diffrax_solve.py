# /// script
# dependencies = ["diffrax"]
# ///
"""diffrax solves a damped oscillator with adaptive steps, and saves 100 points."""

from typing import Any

import diffrax
import jax.numpy as jnp
import numpy as np


def solve(start: Any, times: Any) -> Any:
    term = diffrax.ODETerm(lambda t, y, _: jnp.stack([y[1], -y[0]]) - y / 50)
    steps = diffrax.PIDController(rtol=1e-6, atol=1e-7)
    saved = diffrax.SaveAt(ts=times)
    return diffrax.diffeqsolve(
        term, diffrax.Tsit5(), 0.0, 50.0, 0.1, start, saveat=saved, stepsize_controller=steps
    ).ys


def build() -> Any:
    return solve, (np.array([1.0, 0.0], "f"), np.linspace(0, 50, 100, dtype="f"))


def with_numpy(start: Any, times: Any) -> Any:
    return np.exp(-times / 50)[:, None] * np.stack([np.cos(times), -np.sin(times)], axis=1)


EXPECTED_RESULT = with_numpy
