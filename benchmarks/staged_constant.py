"""A 16 MB mask that jax.numpy stages, or that NumPy bakes into the program (jax-ml/jax#3370)."""

from typing import Any

from jaxwatch.probe.bridge import sampled
from jaxwatch.probe.case import Case

from ._metrics import Exact, PeakMemory, RunTime
from ._scans import scan_named

SIZE = 2048


def masked(built_by: str) -> Case:
    import jax.numpy as jnp
    import numpy as np

    scan = scan_named("lax")
    library: Any = jnp if built_by == "jax" else np
    xs = np.random.default_rng(0).normal(size=(4, SIZE)).astype(np.float32)

    def prefix_sums(xs: Any) -> Any:
        mask = library.tril(library.ones((SIZE, SIZE), np.float32))
        return scan(lambda total, x: (total + mask @ x, None), jnp.zeros(SIZE), xs)[0]

    return Case(prefix_sums, (xs,), lambda: xs.cumsum(axis=1).sum(axis=0))


class StagedConstant(Exact, RunTime, PeakMemory):
    """A scan that closes over a 16 MB constant.

    A `lax.scan` multiplies by a triangular mask. `jax.numpy` stages the making of the mask, and
    NumPy bakes it into the program (jax-ml/jax#3370).
    """

    params = [["jax", "numpy"]]
    param_names = ["built_by"]
    case = staticmethod(masked)
    track_first_call_time = sampled("first_call", "first_call_time")
