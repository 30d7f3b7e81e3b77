import jax

from scan_impls._loop import prepare
from scan_impls._types import PyTree, Step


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
    loop = prepare(f, init, xs, length, reverse, unroll)
    step = jax.jit(loop.step_in_place)
    state = loop.first_state()
    for _ in range(loop.length):
        state = step(state, loop.xs)
    return loop.result(state)
