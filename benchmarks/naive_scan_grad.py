"""The gradient of a scan that keeps its outputs in the carry (jax-ml/jax#15906).

`indexed` does that, and `lax` stacks its outputs itself. The first takes quadratic time.
"""

from collections.abc import Callable
from typing import Any

from jaxwatch.probe.bridge import tracked
from jaxwatch.probe.case import Case

from ._metrics import Exact, Family, FirstCall, PeakMemory, RunTime
from ._scans import scan_named

WHOLE_GRID = [
    5, 10, 20, 50, 100, 500, 1000, 1500, 2000, 3000, 4000, 5000,
    7500, 10000, 15000, 20000, 35000, 50000,
]  # fmt: skip


def gradient(scan: str, n: int, on_loss: Callable[[Any], Any] = lambda loss: loss) -> Case:
    import jax
    import jax.numpy as jnp
    import numpy as np

    run_scan = scan_named(scan)
    xs = np.random.default_rng(0).normal(size=(n, 10, 5)).astype(np.float32)

    def loss(xs: Any) -> Any:
        _, scaled = run_scan(lambda i, x: (i + 1, x * jnp.sqrt(i)), np.int32(0), xs)
        return on_loss(scaled.sum())

    def expected() -> Any:
        return np.broadcast_to(np.sqrt(np.arange(n))[:, None, None], xs.shape)

    return Case(jax.grad(loss), (xs,), expected)


def first_call(mode: str, n: int) -> Case:
    """The report timed one call without jit, compilation included."""
    case = gradient("indexed", n)
    case.jit = mode == "jit"
    return case


def with_memory_reading(n: int) -> Case:
    import jax
    import psutil

    def read_memory(loss: Any, cotangent: Any) -> Any:
        case.rss_marks["rss_at_backward_bytes"] = psutil.Process().memory_info().rss
        return cotangent

    def backward(loss: Any, cotangent: Any) -> tuple[Any]:
        # It takes the loss and gives the cotangent, which pins it between the two passes.
        shape = jax.ShapeDtypeStruct(loss.shape, loss.dtype)
        return (jax.pure_callback(read_memory, shape, loss, cotangent),)

    identity = jax.custom_vjp(lambda loss: loss)
    identity.defvjp(lambda loss: (loss, loss), backward)
    case = gradient("indexed", n, identity)
    return case


class NaiveScanGrad(Exact, RunTime):
    """The gradient of a scan with an output at each step.

    `jax.grad` through `lax.scan`, which stacks its outputs itself, or through `indexed_scan`, which
    keeps them in the carry and can take quadratic time (jax-ml/jax#15906).
    """

    params = [["indexed", "lax"], [500, 2000]]
    param_names = ["scan", "n"]
    case = staticmethod(gradient)


class NaiveScanGradFirstCall(FirstCall):
    """The gradient of a scan that keeps its outputs in the carry.

    The first call of `jax.grad` through `indexed_scan`, with and without `jax.jit`.
    """

    params = [["jit", "eager"], [500]]
    param_names = ["mode", "n"]
    case = staticmethod(first_call)


class NaiveScanGradMemory(PeakMemory):
    """The gradient of a scan that keeps its outputs in the carry.

    The memory of `jax.grad` through `indexed_scan`. A `pure_callback` in a `custom_vjp` reads it
    when the backward pass begins.
    """

    params = [[500, 7500]]
    param_names = ["n"]
    case = staticmethod(with_memory_reading)
    track_rss_at_backward_bytes = tracked("peak_memory", "rss_at_backward_bytes", "bytes")


class NaiveScanGradFull(NaiveScanGrad):
    params = [["indexed", "lax"], WHOLE_GRID]
    repeat = (1, 200, 0.15)  # One call takes over half a minute at the largest size.
    timeout = 300.0


class NaiveScanGradMemoryFull(NaiveScanGradMemory):
    params = [WHOLE_GRID]
    timeout = 300.0


class NaiveScanGradEagerFull(Family):
    """The gradient of a scan that keeps its outputs in the carry.

    The first call of `jax.grad` through `indexed_scan`, without `jax.jit`.
    """

    params = [["eager"], WHOLE_GRID]
    param_names = ["mode", "n"]
    case = staticmethod(first_call)
    track_first_call_time = tracked("first_call", "first_call_time", "seconds")
    timeout = 300.0
