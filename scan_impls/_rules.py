"""Finds the custom derivative rules in a step, and what they do that its own trace hides."""

from collections.abc import Iterator
from typing import Any

import jax
from jax.tree_util import tree_leaves


def asks_what_is_differentiated(jaxpr: Any) -> bool:
    """Whether there is a `custom_vjp` with `symbolic_zeros` anywhere inside.

    Old releases mix up its residuals once it has been traced for other arguments than the real.
    """
    return any("bwd" in e.params and e.params.get("symbolic_zeros") for _, e in _equations(jaxpr))


def writes_logs(jaxpr: Any) -> bool:
    """Whether a backward rule inside has entries for a pullback's `with_logs`."""
    return hasattr(jax.custom_vjp, "defvjp_with_logs") and any(
        _rule_writes_logs(owner, equation)
        for owner, equation in _equations(jaxpr)
        if "bwd" in equation.params or equation.primitive.name == "call_hi_primitive"
    )


def _rule_writes_logs(owner: Any, equation: Any) -> bool:
    """Trace the rule alone, since the rest of the step may have no derivative."""
    inputs = list(dict.fromkeys(v for v in equation.invars if not hasattr(v, "val")))

    def logs(*args: Any) -> Any:
        results, pullback = jax.vjp(lambda *args: jax.core.eval_jaxpr(alone, [], *args), *args)
        return tree_leaves(pullback.with_logs(results)[1])  # type: ignore[attr-defined]

    alone = type(owner)(
        [],
        inputs,
        equation.outvars,
        [equation],
        equation.effects,
        owner.debug_info.with_unknown_names(),
        owner.is_high,
    )
    try:
        return bool(jax.eval_shape(logs, *(each.aval for each in inputs)))
    except Exception:
        return False  # The caller may never ask for this gradient.


def _equations(jaxpr: Any) -> Iterator[tuple[Any, Any]]:
    """Each equation at any depth, with the jaxpr that holds it."""
    owner = getattr(jaxpr, "jaxpr", jaxpr)
    for equation in getattr(owner, "eqns", ()):
        yield owner, equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else [value]:
                yield from _equations(inner)
