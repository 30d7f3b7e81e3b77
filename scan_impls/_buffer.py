import jax

from scan_impls._loop import prepare
from scan_impls._steps import Steps
from scan_impls._types import Leaves, PyTree, Step


def buffer_scan(
    f: Step,
    init: PyTree,
    xs: PyTree = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[PyTree, PyTree]:
    """`lax.scan` as one call of a jitted step per element, each writing to an output buffer.

    Always unrolls fully, whatever `unroll` says. The lowered text is linear in the length.
    """
    loop = prepare(f, init, xs, length, reverse, unroll, always_unrolled=True)
    return loop.run(_write_rows, by_index=True)


def _write_rows(steps: Steps) -> tuple[Leaves, Leaves]:
    step = jax.jit(steps.step_in_place)
    state = steps.first_state()
    for _ in range(steps.length):
        state = step(state, steps.xs)
    return state[1:]
