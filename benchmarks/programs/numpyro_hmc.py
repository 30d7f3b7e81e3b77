# /// script
# dependencies = ["numpyro"]
# ///
"""numpyro's Hamiltonian Monte Carlo draws 500 times from the posterior of 4 means."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import lax
from numpyro.distributions import Normal
from numpyro.infer import HMC

RESULT_TOLERANCE = 0.05  # The mean of random draws.


def model(data: Any) -> None:
    means = numpyro.sample("means", Normal(jnp.zeros(4), 100.0))
    numpyro.sample("data", Normal(means, 1.0), obs=data)


def posterior_mean(data: Any) -> Any:
    kernel = HMC(model, step_size=0.05, trajectory_length=0.3, adapt_step_size=False)
    state = kernel.init(jax.random.PRNGKey(0), 0, model_args=(data,))

    def step(state: Any, _: Any) -> Any:
        state = kernel.sample(state, (data,), {})
        return state, state.z["means"]

    return lax.scan(step, state, None, length=500)[1][100:].mean(axis=0)


def build() -> Any:
    return posterior_mean, (3 + np.random.default_rng(0).standard_normal((50, 4), "f"),)


def with_numpy(data: Any) -> Any:
    return data.mean(axis=0)


EXPECTED_RESULT = with_numpy
