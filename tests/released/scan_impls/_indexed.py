from jax import lax

from scan_impls._loop import prepare
from scan_impls._types import PyTree, Step


def indexed_scan(
    f: Step,
    init: PyTree,
    xs: PyTree = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[PyTree, PyTree]:
    """`lax.scan` with the outputs kept in the carry and written by dynamic update.

    A pattern to measure, not to copy: its gradient can take time quadratic in the length.
    """
    loop = prepare(f, init, xs, length, reverse, unroll)
    if loop.length == 0:
        return loop.result(loop.first_state())
    state, _ = lax.scan(
        lambda state, _: (loop.step_in_place(state, loop.xs), None),
        loop.first_state(),
        None,
        loop.length,
        unroll=loop.unroll,
    )
    return loop.result(state)
