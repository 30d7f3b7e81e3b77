"""Everything that differs between JAX releases."""

import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from scan_impls._types import PyTree


def _make_jaxpr_by_hand(f: Callable[..., PyTree], return_shape: bool) -> Callable[..., Any]:
    """For 0.4.27, whose own makes arguments of the tracers that `f` closes over, and drops them."""
    old: Any = jax  # That release never changes, so its private names are safe to use.

    def trace(*args: PyTree) -> Any:
        leaves, structure = jax.tree_util.tree_flatten(args)
        wrapped = old._src.linear_util.wrap_init(f)
        flat, result_structure = old.api_util.flatten_fun_nokwargs(wrapped, structure)
        types = [old.api_util.shaped_abstractify(leaf) for leaf in leaves]
        jaxpr, results, consts = old.interpreters.partial_eval.trace_to_jaxpr_dynamic(flat, types)
        closed = old.core.ClosedJaxpr(jaxpr, consts)
        return (closed, result_structure().unflatten(results)) if return_shape else closed

    return trace


make_jaxpr: Any = _make_jaxpr_by_hand if jax.__version__ == "0.4.27" else jax.make_jaxpr


def is_symbolic(size: object) -> bool:
    """Whether `size` is a dimension that `jax.export` leaves open, on releases that have it."""
    return hasattr(size, "dimension_as_value") and not isinstance(size, jax.core.Tracer)


def defers_sum(aval: object) -> bool:
    """Whether a sum over devices is still due for a value of this type, or for its gradient."""
    spec = getattr(getattr(aval, "sharding", None), "spec", None)
    return any(getattr(spec, name, None) for name in ("reduced", "unreduced"))


def optimization_barrier(values: PyTree) -> PyTree:
    """Keep XLA from fusing across `values`, on releases that can transform such a barrier."""
    return lax.optimization_barrier(values) if _has_barrier() else values


@functools.cache
def _has_barrier() -> bool:
    if not hasattr(lax, "optimization_barrier"):
        return False
    try:
        jax.eval_shape(jax.vmap(jax.grad(lax.optimization_barrier)), jnp.zeros(2))
    except NotImplementedError:
        return False
    return True


def slow_cpu_loop_width() -> int:
    """Up to how many elements a step a CPU scan is so slow that two passes over chunks beat it.

    No feature shows this, short of timing a loop, so it goes by jaxlib's version.
    """
    version = _jaxlib_version()
    if (0, 4, 32) <= version < (0, 5, 3):
        return 4  # Each operation of each step is dispatched on its own.
    if version == (0, 11, 1):
        return 32  # Stacking small outputs takes quadratic time.
    return 0


def barriers_stop_cpu_fusion() -> bool:
    """Whether XLA on CPU still has its optimization barriers when it fuses operations."""
    return _jaxlib_version() >= (0, 11, 1)


def _jaxlib_version() -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", jax.lib.__version__)[:3])
