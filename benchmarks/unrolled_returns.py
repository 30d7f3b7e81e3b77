"""The size of a fully unrolled scan: discounted returns (jax-ml/jax, discussion 25336)."""

from typing import Any

from jaxwatch.probe.case import Case

from ._metrics import Exact, FirstCall, LoweredSize, LoweringTime, PeakMemory, RunTime
from ._scans import scan_named

SCANS = ["lax", "v1", "v2", "unrolled"]


def returns(scan: str, steps: int) -> Case:
    import numpy as np

    run_scan = scan_named(scan)
    rng = np.random.default_rng(0)
    rewards = rng.normal(size=steps).astype(np.float32)
    discounts = rng.uniform(size=steps).astype(np.float32)

    def step(later: Any, inputs: Any) -> tuple[Any, Any]:
        reward, discount = inputs
        total = reward + discount * later
        return total, total

    def discounted(rewards: Any, discounts: Any) -> Any:
        # Not unroll=True, which releases up to 0.4.21 silently read as 1.
        return run_scan(step, 0.0, (rewards, discounts), reverse=True, unroll=steps)[1]

    def expected() -> Any:
        totals = np.zeros(steps + 1)
        for t in reversed(range(steps)):
            totals[t] = rewards[t] + discounts[t] * totals[t + 1]
        return totals[:-1]

    return Case(discounted, (rewards, discounts), expected)


class UnrolledReturns(Exact, RunTime):
    """A fully unrolled scan.

    Discounted returns by `lax.scan` with `unroll` equal to its length, and by scans that unroll in
    other ways. It shows how the program grows (jax-ml/jax, discussion 25336).
    """

    params = [SCANS, [48]]
    param_names = ["scan", "steps"]
    case = staticmethod(returns)


class UnrolledReturnsFirstCall(FirstCall):
    """A fully unrolled scan.

    The first call of discounted returns, by `lax.scan` with a full `unroll` or by another scan.
    """

    params = [["lax", "v1"], [16]]
    param_names = ["scan", "steps"]
    case = staticmethod(returns)


class UnrolledReturnsMemory(PeakMemory):
    """A fully unrolled scan.

    The memory that it takes to compile and run discounted returns, by `lax.scan` with a full
    `unroll`.
    """

    params = [["lax"], [16, 64]]
    param_names = ["scan", "steps"]
    case = staticmethod(returns)


class UnrolledReturnsLowered(LoweredSize):
    """A fully unrolled scan.

    Discounted returns by `lax.scan` with a full `unroll`, and by other scans. They are lowered to
    StableHLO, and are too long to compile.
    """

    params = [[*SCANS, "python"], [250]]
    param_names = ["scan", "steps"]
    case = staticmethod(returns)


class UnrolledReturnsLoweringTime(LoweringTime):
    """A fully unrolled scan.

    The time to trace and lower discounted returns, by two scans that reuse a jitted step.
    """

    params = [["v2", "unrolled"], [50]]
    param_names = ["scan", "steps"]
    case = staticmethod(returns)


class UnrolledReturnsFull(UnrolledReturns):
    params = [SCANS, [10, 25, 50, 100, 200]]
    timeout = 300.0


class UnrolledReturnsLoweredFull(UnrolledReturnsLowered):
    params = [SCANS, [10, 100, 1000, 10000, 100000]]
    timeout = 300.0
