"""A first-order linear recurrence over scalars, by each method of `linear_scan`."""

from typing import Any

from jaxwatch.probe.case import Case

from ._metrics import Exact, RunTime


def recurrence(method: Any, n: int) -> Case:
    import numpy as np

    from scan_impls import linear_scan

    rng = np.random.default_rng(0)
    a = rng.uniform(size=n).astype(np.float32)
    b = rng.normal(size=n).astype(np.float32)

    def states(a: Any, b: Any) -> Any:
        return linear_scan(a, b, 0.0, method=method)

    def expected() -> Any:
        h = 0.0
        return np.array(
            [h := a_t * h + b_t for a_t, b_t in zip(a.tolist(), b.tolist(), strict=True)]
        )

    return Case(states, (a, b), expected)


class LinearRecurrence(Exact, RunTime):
    """A linear recurrence over scalars.

    `h[t] = a[t] * h[t-1] + b[t]` by `linear_scan`. `sequential` is one `lax.scan`, `chunked` scans
    many chunks side by side, `associative` is `lax.associative_scan`, and `auto` picks one.
    """

    params = [["auto", "sequential", "chunked"], [100_000]]
    param_names = ["method", "n"]
    case = staticmethod(recurrence)


class LinearRecurrenceFull(LinearRecurrence):
    params = [["auto", "sequential", "chunked", "associative"], [1000, 100_000, 1_000_000]]
