from jax import lax

from scan_impls._loop import prepare
from scan_impls._steps import Steps
from scan_impls._types import Leaves, PyTree, Step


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
    return loop.run(_carry_outputs, by_index=True)


def _carry_outputs(steps: Steps) -> tuple[Leaves, Leaves]:
    state, _ = lax.scan(
        lambda state, _: (steps.step_in_place(state, steps.xs), None),
        steps.first_state(),
        None,
        steps.length,
        unroll=steps.unroll,
    )
    return state[1:]
