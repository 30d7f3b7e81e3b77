"""A case made ready to call."""

from typing import Any

import jax
import numpy as np

from jaxwatch.probe.case import Case, WrongResult

# Of the result's largest value. Wide enough for float32 sums of 10,000 terms in any order.
TOLERANCE = 1e-3


class Program:
    def __init__(self, case: Case) -> None:
        self.case = case
        # device_put compiles nothing, so the first call still meets a cold compiler.
        self.args = jax.block_until_ready(jax.tree_util.tree_map(_to_device, case.args))
        self.fn: Any = jax.jit(case.fn) if case.jit else case.fn
        jax.devices()  # Starts the back end even where there are no inputs.

    def call(self) -> Any:
        if self.case.drive:
            return self.case.drive(self._bare_call)
        return self._bare_call()

    def check(self, result: Any) -> None:
        if self.case.expected is None:
            return
        found = jax.tree_util.tree_leaves(result)
        wanted = jax.tree_util.tree_leaves(self.case.expected())
        if len(found) != len(wanted):
            raise WrongResult(f"it gave {len(found)} arrays, and NumPy gives {len(wanted)}")
        for index, pair in enumerate(zip(found, wanted, strict=True)):
            got, want = map(np.asarray, pair)
            if got.shape != want.shape:
                raise WrongResult(f"output {index} has shape {got.shape}, not {want.shape}")
            error = np.abs(got - want).max(initial=0)
            if not error <= TOLERANCE * np.abs(want).max(initial=0):
                raise WrongResult(f"output {index} differs from NumPy's by up to {error:.3g}")

    def _bare_call(self) -> Any:
        return jax.block_until_ready(self.fn(*self.args))


def _to_device(leaf: Any) -> Any:
    return jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf
