"""What every drop-in starts with: `lax.scan`'s arguments, checked, and the choice of a path."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

import jax
from jax import lax
from jax.tree_util import tree_leaves, tree_unflatten

from scan_impls._checks import check_known_length, check_step, scan_length, static_int
from scan_impls._steps import Steps
from scan_impls._trace import Trace, trace_step
from scan_impls._types import Leaves, PyTree, Step, as_array, cast

# What a drop-in supplies: from `Steps` of length 1 or more, and options, to `(carry, ys)`.
Method = Callable[..., tuple[Leaves, Leaves]]


@dataclass(frozen=True)
class Loop:
    """A checked call of a scan."""

    f: Step
    init: PyTree
    xs: PyTree
    length: int  # Or a symbolic dimension of `jax.export`.
    reverse: bool
    unroll: int  # From 1 to the length, which means the same on every release.

    def run(
        self, method: Method, *options: Hashable, jit: bool = False, by_index: bool = False
    ) -> tuple[PyTree, PyTree]:
        """Scan by `method`, or by `lax.scan` where only that gives `lax.scan`'s results.

        With `jit`, a later call with the same step reuses the compiled program. `by_index` says
        that the method slices at a traced index, which JAX cannot do in full for deferred sums.
        """
        if not isinstance(self.length, int) or (jax.config.jax_disable_jit and self.length):
            return self._by_lax()
        trace = trace_step(self.f, self.init, self.xs)
        if trace.needs_lax or (by_index and trace.defers_sums):
            return self._by_lax()
        settings = method, options, self.length, self.reverse, self.unroll
        # JAX's caches may outlive the step, so the program must not hold on to its arrays.
        bare = replace(trace, consts=[], programs={})
        program: Callable[..., Leaves] = partial(_run, bare, *settings)
        if jit:
            if settings not in trace.programs:
                trace.programs[settings] = jax.jit(program)
            program = trace.programs[settings]
        # As arguments, closed-over arrays are read at each call and stay out of the program.
        init = tree_leaves(self.init)
        results = program(trace.consts, init, tree_leaves(self.xs))
        # Through a loop or a barrier, `vmap` could batch a carry that no step changes.
        for i in trace.untouched:
            results[i : i + 1] = cast([trace.carry_types[i]], [init[i]])
        # On old releases `jit` may hand a Python scalar straight back.
        return tree_unflatten(trace.structure, [as_array(leaf) for leaf in results])

    def _by_lax(self) -> tuple[PyTree, PyTree]:
        length = None if tree_leaves(self.xs) else self.length
        return lax.scan(self.f, self.init, self.xs, length, self.reverse, self.unroll)


def prepare(
    f: Step,
    init: PyTree,
    xs: PyTree,
    length: int | None,
    reverse: bool,
    unroll: int | bool,
    always_unrolled: bool = False,
) -> Loop:
    check_step(f)
    length = scan_length(xs, length)
    unroll = int(not unroll) if isinstance(unroll, bool) else static_int("unroll", unroll, 0)
    if always_unrolled or unroll == 0:
        check_known_length(length, "A fully unrolled scan", "use `lax.scan` with `unroll=1`")
        unroll = length
    if isinstance(length, int):
        unroll = max(1, min(unroll, length))
    return Loop(f, init, xs, length, bool(reverse), unroll)


def _run(
    trace: Trace,
    method: Method,
    options: tuple[Hashable, ...],
    length: int,
    reverse: bool,
    unroll: int,
    consts: Leaves,
    init: Leaves,
    xs: Leaves,
) -> Leaves:
    steps = Steps(trace, consts, init, xs, length, reverse, unroll)
    carry, ys = method(steps, *options) if length else steps.first_state()[1:]
    return steps.typed_carry(carry) + steps.typed_ys(ys)
