"""Gathers the items of a Python iterator into stacked arrays, checking each as it comes."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.dtypes import canonicalize_dtype
from jax.tree_util import tree_structure, tree_unflatten

from scan_impls._checks import named_leaves
from scan_impls._types import ArrayType, PyTree


def read_chunks(
    xs: Iterable[PyTree], length: int | None, chunk_size: int
) -> Iterator[tuple[int, PyTree]]:
    """Yield `(steps, stacked items)`. No item is read before its chunk is asked for."""
    if not hasattr(xs, "__iter__") and not hasattr(xs, "__getitem__"):
        raise TypeError(
            f"`xs` must be iterable, but it is {xs!r}. Call a generator function to get its "
            "iterator, and use `itertools.repeat(None)` with `length` for a scan without inputs."
        )
    items = _numbered(iter(xs), length)
    layout = None
    for first in items:
        layout = layout or _Layout(first[1])
        # Fresh buffers, because JAX may go on using the last ones without a copy.
        buffers = [np.empty((chunk_size, *leaf.shape), leaf.dtype) for leaf in layout.types]
        steps = 0
        for number, item in itertools.chain([first], itertools.islice(items, chunk_size - 1)):
            layout.store(number, item, buffers, steps)
            steps += 1
        yield steps, tree_unflatten(layout.structure, [buffer[:steps] for buffer in buffers])


def _numbered(items: Iterator[PyTree], length: int | None) -> Iterator[tuple[int, PyTree]]:
    count = 0
    try:
        for item in itertools.islice(items, length):
            yield count, item
            count += 1
    except Exception as error:
        error.add_note(f"The iterator `xs` raised this when asked for item {count}.")
        raise
    if length is not None and count < length:
        raise ValueError(
            f"The iterator must yield `length` items, but it ended after {count} of {length}. "
            "Leave `length` out to scan until it ends."
        )


class _Layout:
    """The structure, shapes and dtypes of the first item, which every item must have."""

    def __init__(self, item: PyTree) -> None:
        leaves = named_leaves("x", item)
        self.structure: Any = tree_structure(item)
        self.names = [name for name, _ in leaves]
        self.types = [_type_of(0, name, leaf) for name, leaf in leaves]

    def store(self, number: int, item: PyTree, buffers: list[np.ndarray], row: int) -> None:
        """Copy an item now, since an iterator may refill the same array for the next one."""
        try:
            leaves = self.structure.flatten_up_to(item)
        except ValueError:
            raise ValueError(
                f"Every item must have the pytree structure of the first, {self.structure}, but "
                f"item {number} is {tree_structure(item)}. Use the same containers and keys in all."
            ) from None
        for position, leaf in enumerate(leaves):
            expected = self.types[position]
            # This runs at every step, so a plain match skips the full check.
            if (
                getattr(leaf, "dtype", None) is not expected.dtype or leaf.shape != expected.shape
            ) and (found := _type_of(number, self.names[position], leaf)) != expected:
                raise ValueError(
                    "Every item must have the shapes and dtypes of the first, but "
                    f"{self.names[position]} is {expected} in item 0 and {found} in item {number}. "
                    "Pad or convert the items to one type."
                )
            buffers[position][row] = leaf


def _type_of(number: int, name: str, leaf: Any) -> ArrayType:
    try:
        array = np.asarray(leaf)
        if array.dtype.kind not in "biufc" and not jnp.issubdtype(array.dtype, jnp.number):
            raise TypeError(f"{array.dtype} is not a numeric dtype")
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Every leaf of an item must be a number or a numeric array, but {name} of item "
            f"{number} is {leaf!r}. Convert it in the iterator; keep PRNG keys in the carry."
        ) from error
    return ArrayType(array.shape, canonicalize_dtype(array.dtype), weak=False)
