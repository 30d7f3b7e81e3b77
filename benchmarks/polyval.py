"""What `unroll` buys and costs: Horner's rule as a scan, after Stephan Hoyer's 2021 notebook."""

from typing import Any

from jaxwatch.probe.case import Case

from ._metrics import Exact, FirstCall, RunTime
from ._scans import scan_named

UNROLLS = [1, 2, 4, 8, 16, 32, 64, 128]


def polyval(unroll: int) -> Case:
    import jax.numpy as jnp
    import numpy as np

    scan = scan_named("lax")
    rng = np.random.default_rng(0)
    coefficients = rng.normal(size=10_000).astype(np.float32)
    points = rng.uniform(size=100).astype(np.float32)

    def horner(coefficients: Any, x: Any) -> Any:
        return scan(lambda y, c: (y * x + c, None), jnp.zeros_like(x), coefficients, unroll=unroll)[
            0
        ]

    return Case(horner, (coefficients, points), lambda: np.polyval(coefficients, points))


class Polyval(Exact, RunTime):
    """A long scan with a tiny step.

    Horner's rule as a `lax.scan` over 10,000 coefficients, at 100 points. It shows the overhead of
    a loop's step, and how much of that `unroll` removes.
    """

    params = [UNROLLS]
    param_names = ["unroll"]
    case = staticmethod(polyval)


class PolyvalFirstCall(FirstCall):
    """A long scan with a tiny step.

    The first call of Horner's rule as a `lax.scan`, which shows what `unroll` costs to compile.
    """

    params = [[1, 16, 128]]
    param_names = ["unroll"]
    case = staticmethod(polyval)


class PolyvalFirstCallFull(PolyvalFirstCall):
    params = [UNROLLS]
