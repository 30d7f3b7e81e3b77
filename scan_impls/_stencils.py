"""Keeps XLA on CPU from computing the input of a stencil anew for each point of the stencil.

XLA fuses cheap operations into every slice that reads their result. With stencils in a row, as in
the stages of a Runge-Kutta step, the copies multiply, and each recomputation pays for them again.
"""

import functools
import math
from collections import Counter
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from scan_impls._compat import barriers_stop_cpu_fusion


def store_stencil_inputs(step: Any) -> Any:
    """Give a jaxpr a barrier behind each value of which slices read more than the whole."""

    @functools.cache  # Calls of one jitted function must go on sharing its jaxpr.
    def rewrite(jaxpr: Any) -> tuple[Any, list[int]]:
        """Also count, for each argument, the elements that slices read from it."""
        sliced: Counter[int] = Counter()  # By `id`, since a literal has no hash.
        backwards = []
        for equation in reversed(jaxpr.eqns):
            if equation.primitive.name == "slice":
                sliced[id(equation.invars[0])] += _size(equation.outvars[0])
            elif equation.primitive.name == "jit" and (called := equation.params.get("jaxpr")):
                inner, counts = rewrite(called)
                for argument, count in zip(equation.invars, counts, strict=True):
                    sliced[id(argument)] += count
                if inner is not called:
                    equation = equation.replace(params={**equation.params, "jaxpr": inner})
            for value in equation.outvars:
                if 0 < _size(value) < sliced[id(value)]:
                    equation, barrier = _through_barrier(equation, value)
                    backwards.append(barrier)
            backwards.append(equation)
        if backwards[::-1] != list(jaxpr.eqns):
            jaxpr = jaxpr.replace(eqns=backwards[::-1])
        return jaxpr, [sliced[id(argument)] for argument in jaxpr.invars]

    helps = jax.default_backend() == "cpu" and barriers_stop_cpu_fusion()
    return rewrite(step)[0] if helps else step


def _through_barrier(equation: Any, value: Any) -> tuple[Any, Any]:
    """Make two equations of one, so that its result `value` comes out of a barrier."""
    fresh = type(value)(value.aval)
    results = [fresh if each is value else each for each in equation.outvars]
    (barrier,) = jax.make_jaxpr(lax.optimization_barrier)(0.0).eqns
    return equation.replace(outvars=results), barrier.replace([fresh], [value], ctx=equation.ctx)


def _size(value: Any) -> int:
    """Count the elements of an array of floats of known shape. Anything else counts as empty."""
    aval = value.aval
    if not isinstance(aval, jax.core.ShapedArray) or not jnp.issubdtype(aval.dtype, jnp.inexact):
        return 0
    return math.prod(n if isinstance(n, int) else 0 for n in aval.shape)
