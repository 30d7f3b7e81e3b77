"""A small policy steers 64 pendulums for 200 steps, under vmap and with a cond that resets them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def swing(weights: Any, state: Any) -> Any:
    angle, speed = state
    push = jnp.tanh(jnp.tanh(state @ weights[0]) @ weights[1])
    return jnp.stack([angle + 0.05 * speed, 0.98 * speed + 0.05 * (push - jnp.sin(angle))])


def rollouts(weights: Any, starts: Any) -> Any:
    def episode(start: Any) -> Any:
        def step(state: Any, time: Any) -> Any:
            state = lax.cond(time % 50 == 0, lambda: start, lambda: state)
            return swing(weights, state), -jnp.sum(state**2)

        return lax.scan(step, start, jnp.arange(200))[1].sum()

    return jax.vmap(episode)(starts)


def build() -> Any:
    rng = np.random.default_rng(0)
    weights = 0.2 * rng.standard_normal((2, 32), "f"), 0.1 * rng.standard_normal(32, "f")
    return rollouts, (weights, rng.standard_normal((64, 2), "f"))


def with_numpy(weights: Any, starts: Any) -> Any:
    state, rewards = starts.T, 0
    for _ in range(50):
        rewards -= np.sum(state**2, axis=0)
        push = np.tanh(np.tanh(state.T @ weights[0]) @ weights[1])
        state = np.stack(
            [state[0] + 0.05 * state[1], 0.98 * state[1] + 0.05 * (push - np.sin(state[0]))]
        )
    return 4 * rewards


EXPECTED_RESULT = with_numpy
