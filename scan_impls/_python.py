from dataclasses import replace
from functools import partial

from jax import lax
from jax.tree_util import tree_leaves, tree_structure, tree_unflatten

from scan_impls._loop import Loop, prepare
from scan_impls._steps import Steps, as_rows, join_rows
from scan_impls._trace import trace_step
from scan_impls._types import Leaves, PyTree, Step, cast


def python_scan(
    f: Step,
    init: PyTree,
    xs: PyTree = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[PyTree, PyTree]:
    """`lax.scan` as a plain Python loop, which calls `f` for every element.

    Always unrolls fully, whatever `unroll` says. `f` is also traced first, to find its types.
    """
    loop = prepare(f, init, xs, length, reverse, unroll, always_unrolled=True)
    # A new function gets a new trace, so the types are as fresh as the calls.
    return replace(loop, f=partial(f)).run(_call_each_time, loop)


def _call_each_time(steps: Steps, loop: Loop) -> tuple[Leaves, Leaves]:
    arguments = tree_structure((loop.init, loop.xs))

    def call(carry: Leaves, x: Leaves) -> tuple[Leaves, Leaves]:
        carry, y = loop.f(*tree_unflatten(arguments, cast(steps.trace.in_types, carry + x)))
        return steps.typed_carry(tree_leaves(carry)), steps.typed_ys(tree_leaves(y))

    # Some outputs, such as a pullback, have a new structure at each call. Only one trace's stack.
    again = trace_step(partial(loop.f), loop.init, loop.xs)
    step = call if again.structure == steps.trace.structure else steps.step
    carry, rows = steps.init, []
    for index in range(steps.length)[:: -1 if steps.reverse else 1]:
        carry, y = step(carry, [lax.index_in_dim(x, index, keepdims=False) for x in steps.xs])
        rows.append(as_rows(y))
    return carry, join_rows(rows, steps.reverse)
