from collections.abc import Callable, Iterable
from functools import partial

import jax
import numpy as np
from jax import lax
from jax.tree_util import tree_leaves, tree_map, tree_structure, tree_unflatten

from scan_impls._checks import check_step, static_int
from scan_impls._chunks import read_chunks
from scan_impls._trace import trace_step
from scan_impls._types import PyTree, Step, cast


def stream_scan(
    f: Step,
    init: PyTree,
    xs: Iterable[PyTree],
    on_output: Callable[[PyTree], object] | None = None,
    *,
    length: int | None = None,
    chunk_size: int = 1024,
) -> PyTree:
    """Scan `f` over the items of an iterable, one item a step, and return the final carry.

    Each `chunk_size` items are read and scanned, and their outputs are passed to `on_output` as
    stacked NumPy arrays, before the next item is read. So one chunk is in memory at a time, and
    an error loses only the chunk that it is in. With `length`, exactly that many items are read.

    Python drives the loop, so it cannot run under `jit`, `grad` or `vmap`. As with `jax.jit`, `f`
    is traced once and then reused, with the values that it closed over at that time.
    """
    chunk_size = static_int("chunk_size", chunk_size, minimum=1)
    if length is not None:
        length = static_int("length", length, minimum=0)
    if on_output is not None and not callable(on_output):
        raise TypeError(f"`on_output` must be callable or None, but it is {on_output!r}.")
    check_step(f)
    try:
        hash(f)
    except TypeError:
        f = partial(f)  # `jax.jit` needs a hash, and this one goes by identity.

    carry = init
    for number, (steps, chunk) in enumerate(read_chunks(xs, length, chunk_size)):
        if number == 0 and not jax.config.jax_disable_jit:
            carry = _first_carry(f, init, chunk)
        carry, ys = _scan_chunk(f, steps, init, carry, chunk)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in tree_leaves((carry, ys))):
            raise TypeError(
                "`stream_scan` reads its iterator from Python, so it cannot run under `jit`, "
                "`grad` or `vmap`. Call it outside them, and transform the step instead."
            )
        # Waiting keeps the iterator from running ahead of the device and filling memory.
        jax.block_until_ready(carry)
        if on_output is not None:
            on_output(tree_map(np.asarray, ys))
    return carry


@partial(jax.jit, static_argnums=0)
def _first_carry(f: Step, init: PyTree, chunk: PyTree) -> PyTree:
    """`init` with the type that the step returns, so that all chunks share one program."""
    types = trace_step(f, init, chunk).carry_types
    return tree_unflatten(tree_structure(init), cast(types, tree_leaves(init)))


@partial(jax.jit, static_argnums=(0, 1))
def _scan_chunk(
    f: Step, steps: int, init: PyTree, carry: PyTree, chunk: PyTree
) -> tuple[PyTree, PyTree]:
    if not jax.config.jax_disable_jit:
        # The types come from `init`, so that they are those of one long scan in every chunk.
        leaves = tree_leaves(carry)
        types = trace_step(f, init, chunk).in_types[: len(leaves)]
        carry = tree_unflatten(tree_structure(init), cast(types, leaves))
    return lax.scan(f, carry, chunk, steps)
