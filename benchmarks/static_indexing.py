"""Indexing by Python ints outside jit, a cost that only a cold process shows (jax-ml/jax#12219).

There is no warm timing on purpose: warm, the fix for that regression is the slower code.
"""

from typing import Any

from jaxwatch.probe.case import Case

from ._metrics import Compilations, FirstCall

POSITIONS = 500


def indexing(take: str) -> Case:
    import numpy as np

    def elements(x: Any) -> list[Any]:
        return [x[i] for i in range(POSITIONS)]

    def slices(x: Any) -> list[Any]:
        return [x[i : i + 2] for i in range(0, 2 * POSITIONS, 2)]

    fn, size = (elements, POSITIONS) if take == "elements" else (slices, 2 * POSITIONS)
    x = np.arange(size, dtype=np.int32)
    return Case(fn, (x,), lambda: fn(x), jit=False)


class StaticIndexing(Compilations, FirstCall):
    """Indexing by Python ints outside `jit`.

    500 elements `x[i]` or slices `x[i : i + 2]` of one array, in a fresh process. Only a first call
    shows whether each index is compiled anew (jax-ml/jax#12219).
    """

    params = [["elements", "slices"]]
    param_names = ["take"]
    case = staticmethod(indexing)
