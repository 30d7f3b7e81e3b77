"""A case made ready to call."""

import math
from typing import Any

import jax
import numpy as np

from jaxwatch.probe import arrays
from jaxwatch.probe.case import Case, WrongResult
from jaxwatch.probe.measuring.identify import confirm_device
from jaxwatch.probe.measuring.instruments import outputs

ARRAY: Any = jax.numpy.ndarray  # jax.Array, under the name that every JAX has.


class PreparedCase:
    """A case with its function jitted and its arguments on the device."""

    def __init__(self, case: Case) -> None:
        self.case = case
        confirm_device()
        # device_put compiles nothing, so the first call still meets a cold compiler.
        self.args = jax.block_until_ready(jax.tree_util.tree_map(_to_device, case.args))
        # A second jit would undo the first one's static and donated arguments.
        needs_jit = case.jit and (case.donate or not is_jitted(case.fn))
        self.fn: Any = jax.jit(case.fn, donate_argnums=case.donate) if needs_jit else case.fn
        self._spares: Any = None

    def keep_spare_inputs(self) -> None:
        """A call deletes the arguments that it donates."""
        if self.case.donate or is_jitted(self.case.fn) or not self.case.jit:
            self._spares = jax.block_until_ready(jax.tree_util.tree_map(_copy, self.args))

    def restock(self) -> None:
        if self._spares is not None:
            inputs = jax.tree_util.tree_map(_unless_deleted, self.args, self._spares)
            self.args = jax.block_until_ready(inputs)

    def call(self) -> Any:
        if self.case.drive:
            return self.case.drive(self._bare_call)
        return self._bare_call()

    def check(self, result: Any) -> None:
        """Raise WrongResult unless a result is the expected one, if the case has one."""
        if self.case.expected is None or self.case.tolerance == math.inf:
            return
        wanted, found = (
            [{"name": name, "array": array} for name, array in outputs.named_arrays(tree)]
            for tree in (self.case.expected(), result)
        )
        if (pairs := arrays.matched(wanted, found)) is None:
            raise WrongResult(f"it gave {len(found)} arrays, and NumPy gives {len(wanted)}")
        alike = [_in_one_type(want["array"], got["array"]) for want, got in pairs]
        right, own = (outputs.encode([pair[side] for pair in alike]) for side in (0, 1))
        if words := arrays.difference(right, own, self.case.tolerance):
            raise WrongResult(words.replace("it held", "NumPy gives").replace("was", "NumPy's is"))

    def _bare_call(self) -> Any:
        return jax.block_until_ready(self.fn(*self.args))


def _in_one_type(wanted: Any, found: Any) -> tuple[Any, Any]:
    """NumPy computes in wider types, so the result's own says what rounding explains."""
    is_inexact = jax.numpy.issubdtype(found.dtype, jax.numpy.inexact)
    keeps_all = is_inexact and (np.iscomplexobj(found) or not np.iscomplexobj(wanted))
    dtype = found.dtype if keeps_all else np.result_type(wanted, found)
    return wanted.astype(dtype), found.astype(dtype)


def is_jitted(fn: Any) -> bool:
    """By JAX or by a library, such as with `pmap`, `nnx.jit` or `filter_jit`."""
    return callable(fn) and callable(getattr(fn, "lower", None))


def _copy(leaf: Any) -> Any:
    """By way of NumPy where that keeps its type, since JAX's own copy would warm the compiler."""
    if not isinstance(leaf, ARRAY):
        return leaf
    if not isinstance(leaf.dtype, np.dtype) or leaf.weak_type:
        return leaf.copy()
    is_placed = getattr(leaf, "_committed", False)
    return jax.device_put(np.array(leaf), leaf.sharding if is_placed else None)


def _unless_deleted(leaf: Any, spare: Any) -> Any:
    return spare.copy() if isinstance(leaf, ARRAY) and leaf.is_deleted() else leaf


def _to_device(leaf: Any) -> Any:
    return jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf
