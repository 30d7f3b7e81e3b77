"""The forward algorithm of a hidden Markov model with 16 states, by logsumexp over 2,000 steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def forward(transitions: Any, emissions: Any) -> Any:
    def step(belief: Any, emitted: Any) -> Any:
        belief = jax.nn.logsumexp(belief[:, None] + transitions, axis=0) + emitted
        belief = belief - jax.nn.logsumexp(belief)
        return belief, belief

    return lax.scan(step, jnp.zeros(16), emissions)[1]


def build() -> Any:
    rng = np.random.default_rng(0)
    return forward, (rng.standard_normal((16, 16), "f"), rng.standard_normal((2000, 16), "f"))


def with_numpy(transitions: Any, emissions: Any) -> Any:
    beliefs, odds = [np.ones(16)], np.exp(transitions)
    for emitted in np.exp(emissions):
        belief = beliefs[-1] @ odds * emitted
        beliefs.append(belief / belief.sum())
    return np.log(beliefs[1:])


EXPECTED_RESULT = with_numpy
