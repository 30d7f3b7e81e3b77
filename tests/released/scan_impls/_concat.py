import jax

from scan_impls._loop import as_rows, join_rows, prepare, read_row
from scan_impls._types import PyTree, Step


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
    loop = prepare(f, init, xs, length, reverse, unroll)
    if loop.length == 0:
        return loop.result(loop.first_state())

    @jax.jit
    def step(index: jax.Array, carry: PyTree, xs: PyTree) -> tuple[jax.Array, PyTree, PyTree]:
        carry, y = loop.step(carry, read_row(xs, index))
        return loop.next_index(index), carry, as_rows(y)

    index, carry, rows = loop.first_index(), loop.init, []
    for _ in range(loop.length):
        index, carry, row = step(index, carry, loop.xs)
        rows.append(row)
    return carry, join_rows(rows, loop.reverse)
