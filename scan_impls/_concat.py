import jax

from scan_impls._loop import prepare
from scan_impls._steps import Steps, as_rows, join_rows, read_row
from scan_impls._types import Leaves, PyTree, Step


def concat_scan(
    f: Step,
    init: PyTree,
    xs: PyTree = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[PyTree, PyTree]:
    """`lax.scan` as one call of a jitted step per element, with the outputs concatenated.

    Always unrolls fully, whatever `unroll` says. The lowered text is linear in the length.
    """
    loop = prepare(f, init, xs, length, reverse, unroll, always_unrolled=True)
    return loop.run(_concatenate_rows, by_index=True)


def _concatenate_rows(steps: Steps) -> tuple[Leaves, Leaves]:
    @jax.jit
    def step(index: jax.Array, carry: Leaves, xs: Leaves) -> tuple[jax.Array, Leaves, Leaves]:
        carry, y = steps.step(carry, read_row(xs, index))
        return steps.next_index(index), carry, as_rows(y)

    index, carry, rows = steps.first_index(), steps.init, []
    for _ in range(steps.length):
        index, carry, row = step(index, carry, steps.xs)
        rows.append(row)
    return carry, join_rows(rows, steps.reverse)
