from functools import partial

from jax import lax
from jax.tree_util import tree_map

from scan_impls._loop import as_rows, join_rows, prepare
from scan_impls._types import PyTree, Step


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
    loop = prepare(f, init, xs, length, reverse, unroll)
    if loop.length == 0:
        return loop.result(loop.first_state())
    carry, rows = loop.init, []
    for index in range(loop.length)[:: -1 if loop.reverse else 1]:
        x = tree_map(partial(lax.index_in_dim, index=index, keepdims=False), loop.xs)
        carry, y = loop.step(carry, x)
        rows.append(as_rows(y))
    return carry, join_rows(rows, loop.reverse)
