"""Traces a step once, with the types that `lax.scan` gives it, and remembers it as long."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
from jax import lax
from jax.tree_util import register_static, tree_leaves, tree_structure, tree_unflatten

from scan_impls._checks import check_carry, check_pair
from scan_impls._compat import defers_sum, make_jaxpr
from scan_impls._rules import writes_logs
from scan_impls._types import Leaves, PyTree, Step

# These only mark a collective, or a `Ref` that lives and dies within one step. JAX does not
# export their classes, and an unknown name errs on the safe side.
REPEATABLE_EFFECTS = {"NamedAxisEffect", "InternalMutableArrayEffect"}


@dataclass(frozen=True, eq=False)
class Trace:
    """A step as a function of flat lists: `(*consts, *carry, *x) -> (*carry, *y)`."""

    jaxpr: Any
    consts: Leaves  # What the step closes over.
    in_types: list[Any]
    carry_types: list[Any]
    y_types: list[Any]
    structure: Any  # Of `(carry, y)`.
    writes_logs: bool  # In its backward pass. Only `lax.scan` stacks those by step.
    # Jitted scans of this step. Kept here, they are forgotten when it is.
    programs: dict[Any, Callable[..., Any]] = field(default_factory=dict)

    @property
    def needs_lax(self) -> bool:
        """Whether the step has something that only `lax.scan` gets right, such as a `Ref`."""
        types = [*self.in_types, *self.y_types]
        if self.writes_logs or not all(map(_is_array, types)):
            return True
        # JAX's check for reused keys takes two rows of an array for one key.
        return bool(jax.config.values.get("jax_debug_key_reuse")) and any(
            jax.dtypes.issubdtype(each.dtype, jax.dtypes.prng_key) for each in types
        )

    @property
    def defers_sums(self) -> bool:
        """Whether an argument or an output is sharded as `reduced` or `unreduced`."""
        return any(map(defers_sum, [*self.in_types, *self.y_types]))

    @property
    def untouched(self) -> list[int]:
        """The positions in the carry that the step only passes on."""
        inputs, outputs = self.jaxpr.invars, self.jaxpr.outvars
        return [i for i in range(len(self.carry_types)) if outputs[i] is inputs[i]]

    @property
    def repeatable(self) -> bool:
        """Whether running the step again, later, changes nothing and gives the same result."""
        effects = {type(effect).__name__ for effect in self.jaxpr.effects}
        # A custom derivative may use a `Ref` that the step itself only passes on.
        closed_over = [variable.aval for variable in self.jaxpr.constvars]
        return effects <= REPEATABLE_EFFECTS and all(map(_is_array, closed_over))


def _is_array(aval: Any) -> bool:
    return isinstance(aval, jax.core.ShapedArray)


@register_static
class _Key:
    """Stands for a trace in JAX's caches, some of which would keep it and its arrays for good."""


class _Traces:
    """The traces of one step. `jax.jit` decides when another one is due."""

    def __init__(self, f: Step) -> None:
        found: dict[_Key, Trace] = {}

        def add(init: PyTree, xs: PyTree) -> _Key:
            key = _Key()
            found[key] = _probe(f, init, xs)
            return key

        self._found, self._add = found, jax.jit(add)

    def get(self, init: PyTree, xs: PyTree) -> Trace:
        with jax.disable_jit(False):
            return self._found[jax.eval_shape(self._add, init, xs)]


_traces: weakref.WeakKeyDictionary[Step, _Traces] = weakref.WeakKeyDictionary()


def trace_step(f: Step, init: PyTree, xs: PyTree) -> Trace:
    """The trace of `f`, which is kept until `f` is freed.

    As in `lax.scan`, it is traced again for other types or settings, and after `jax.clear_caches`.
    """
    try:
        traces = _traces.get(f)
    except TypeError:
        return _Traces(f).get(init, xs)  # `f` has no hash, or allows no weak reference.
    if traces is None:
        traces = _traces[f] = _Traces(weakref.proxy(f))
    return traces.get(init, xs)


def _probe(f: Step, init: PyTree, xs: PyTree) -> Trace:
    """Trace `f` inside a real `lax.scan`.

    That gives its arguments their sharding and weakness, and runs JAX's own checks on its result.
    """
    traces = []

    def step(carry: PyTree, x: PyTree) -> tuple[PyTree, None]:
        trace = make_jaxpr(lambda carry, x: check_pair(f(carry, x)), return_shape=True)
        closed, shapes = trace(carry, x)
        structure = tree_structure(shapes)
        returned, y = tree_unflatten(structure, closed.out_avals)
        check_carry(carry, returned)
        types = closed.in_avals, tree_leaves(returned), tree_leaves(y)
        traces.append(Trace(closed.jaxpr, closed.consts, *types, structure, writes_logs(closed)))
        results = jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *tree_leaves((carry, x)))
        return tree_unflatten(structure, results)[0], None

    lax.scan(step, init, xs, None if tree_leaves(xs) else 1)
    return traces[-1]  # There are two if a weakly typed carry had to be promoted.
