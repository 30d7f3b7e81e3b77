"""What a step does when it is differentiated, which its own trace does not show."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jax
from jax import lax
from jax.tree_util import tree_leaves

from scan_impls._compat import make_jaxpr
from scan_impls._rules import asks_what_is_differentiated
from scan_impls._steps import Steps
from scan_impls._trace import REPEATABLE_EFFECTS
from scan_impls._types import Leaves


@dataclass(frozen=True)
class Derivative:
    """The forward half of a step's gradient, in which custom rules take the place of functions."""

    repeatable: bool
    kept: float  # What it keeps for the backward half, in multiples of the carry's size.
    row: float  # The size of its row of `xs`, likewise.


def derivative_of(steps: Steps) -> Derivative:
    """Trace the gradient of one step with respect to all that could be differentiated."""

    def outputs(consts: Leaves, carry: Leaves, x: Leaves) -> Leaves:
        return jax.core.eval_jaxpr(steps.trace.jaxpr, consts, *carry, *x)

    def kept(*args: Leaves) -> Leaves:
        return tree_leaves(jax.vjp(outputs, *args)[1])

    x = [lax.index_in_dim(each, 0, keepdims=False) for each in steps.xs]
    carry_size = max(1, _bytes(steps.init))
    row = _bytes(x) / carry_size
    # Where the gradient cannot be traced, `refuse_callbacks` still keeps effects from repeating.
    unknown = Derivative(repeatable=True, kept=1, row=row)
    if asks_what_is_differentiated(steps.trace.jaxpr):
        return unknown
    try:
        jaxpr = make_jaxpr(kept, return_shape=False)(steps.consts, steps.init, x).jaxpr
    except Exception:
        return unknown  # The caller may never ask for this gradient.
    shared = {id(v) for v in [*jaxpr.constvars, *jaxpr.invars[: len(steps.consts)]]}
    own = {id(v): v.aval for v in jaxpr.outvars if id(v) not in shared}
    repeatable = {type(effect).__name__ for effect in jaxpr.effects} <= REPEATABLE_EFFECTS
    return Derivative(repeatable, max(1, _bytes(own.values()) / carry_size), row)


def refuse_callbacks(primitive: Any, *_: Any, **__: Any) -> bool:
    """Serve as a policy of `jax.checkpoint` that keeps nothing, and lets no callback run again.

    JAX itself runs any other effect once, or refuses it.
    """
    if primitive.name in ("debug_callback", "debug_print"):
        raise NotImplementedError(
            "`checkpointed_scan` would repeat a callback that a custom rule of the step holds. "
            "Take the callback out of that rule, or pass `levels=1`, which recomputes nothing."
        )
    return False


def _bytes(arrays: Iterable[Any]) -> int:
    """Add up the sizes of arrays or their types. A dimension left open by `jax.export` counts 1."""
    return sum(
        math.prod(n for n in each.shape if isinstance(n, int)) * getattr(each.dtype, "itemsize", 8)
        for each in arrays
        if hasattr(each, "dtype")
    )
