"""Each scan's final carry and outputs, of which the other families use only one or the other."""

from typing import Any

from jaxwatch.probe.case import Case

from ._metrics import Compilations
from ._scans import scan_named


def running_totals(scan: str) -> Case:
    import numpy as np

    run_scan = scan_named(scan)
    xs = np.random.default_rng(0).uniform(1, 2, size=(7, 3)).astype(np.float32)

    def both_ways(xs: Any) -> Any:
        start = np.zeros(3, np.float32)
        return [run_scan(lambda c, x: (c + x, c), start, xs, reverse=r) for r in (False, True)]

    def expected() -> Any:
        total = xs.sum(axis=0)
        return [(total, xs.cumsum(axis=0) - xs), (total, total - xs.cumsum(axis=0))]

    return Case(both_ways, (xs,), expected)


class ScanResults(Compilations):
    """Running totals by each scan.

    It checks the final carry and the outputs against NumPy, forwards and in reverse.
    """

    params = [["lax", "indexed", "v1", "v2", "python", "unrolled", "checkpointed"]]
    param_names = ["scan"]
    case = staticmethod(running_totals)
