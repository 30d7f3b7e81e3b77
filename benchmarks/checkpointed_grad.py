"""The memory and time of a recurrent network's gradient, with and without checkpoints."""

from typing import Any

from jaxwatch.probe.case import Case

from ._metrics import Exact, PeakMemory, RunTime
from ._scans import scan_named

BATCH, WIDTH = 32, 64


def rnn_gradient(scan: str, steps: int) -> Case:
    import jax
    import jax.numpy as jnp
    import numpy as np

    run_scan = scan_named(scan)
    rng = np.random.default_rng(0)
    # Small weights, or the network would be chaotic and no two results would agree.
    weight = (rng.normal(size=(WIDTH, WIDTH)) / (2 * WIDTH**0.5)).astype(np.float32)
    first = rng.normal(size=(BATCH, WIDTH)).astype(np.float32)
    xs = rng.normal(size=steps).astype(np.float32)

    def loss(weight: Any, first: Any, xs: Any) -> Any:
        def step(h: Any, x: Any) -> tuple[Any, Any]:
            h = jnp.tanh(h @ weight + x)
            return h, h.mean()

        return run_scan(step, first, xs)[1].sum()

    def expected() -> Any:
        states = [first]
        for x in xs:
            states.append(np.tanh(states[-1] @ weight + x))
        gradient, from_later = np.zeros((WIDTH, WIDTH)), np.zeros_like(first)
        for t in reversed(range(steps)):
            before_tanh = (from_later + 1 / first.size) * (1 - states[t + 1] ** 2)
            gradient += states[t].T @ before_tanh
            from_later = before_tanh @ weight.T
        return gradient

    return Case(jax.grad(loss), (weight, first, xs), expected)


class CheckpointedGrad(Exact, RunTime, PeakMemory):
    """The gradient of a recurrent network.

    `jax.grad` through `lax.scan`, which keeps every step for the backward pass, or through
    `checkpointed_scan`, which recomputes steps with `jax.checkpoint` (`remat`).
    """

    params = [["lax", "checkpointed"], [4096]]
    param_names = ["scan", "steps"]
    case = staticmethod(rnn_gradient)


class CheckpointedGradFull(CheckpointedGrad):
    params = [["lax", "checkpointed"], [256, 1024, 4093, 4096, 16384]]
