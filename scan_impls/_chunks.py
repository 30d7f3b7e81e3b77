"""Gathers the items of a Python iterator into stacked arrays, checking each as it comes."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.dtypes import canonicalize_dtype
from jax.tree_util import tree_structure, tree_unflatten, treedef_is_leaf

from scan_impls._checks import named_leaves
from scan_impls._types import PyTree, type_name


def read_chunks(
    xs: Iterable[PyTree], length: int | None, chunk_size: int
) -> Iterator[tuple[int, PyTree]]:
    """Yield `(steps, stacked items)`. No item is read before its chunk is asked for."""
    if not hasattr(xs, "__iter__") and not hasattr(xs, "__getitem__"):
        raise TypeError(
            f"`xs` must be iterable, but it is {xs!r}. Call a generator function to get its "
            "iterator, and use `itertools.repeat(None)` with `length` for a scan without inputs."
        )
    items = _watched(iter(xs), length)
    layout, done = None, 0
    for first in items:
        layout = layout or _Layout(first)
        chunk = itertools.chain([first], itertools.islice(items, chunk_size - 1))
        steps, stacked = layout.stack(chunk, done)
        done += steps
        yield steps, stacked


def _watched(items: Iterator[PyTree], length: int | None) -> Iterator[PyTree]:
    count = 0
    try:
        for item in itertools.islice(items, length):
            yield item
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
        self.shapes = [leaf.shape for leaf in self.types]
        # The dtypes before JAX narrows them, which it does faster for a whole chunk.
        self.dtypes = [np.asarray(leaf).dtype for _, leaf in leaves]

    def stack(self, items: Iterable[PyTree], done: int) -> tuple[int, PyTree]:
        """Copy each item as it comes, since an iterator may refill one array for the next."""
        shapes, dtypes, flatten = self.shapes, self.dtypes, self.structure.flatten_up_to
        # This loop sets the pace of the whole scan. It calls no Python function for a good item,
        # and appends bytes, which is faster than assigning a row of an array.
        buffers = [bytearray() for _ in shapes]
        positions, asarray = tuple(range(len(buffers))), np.asarray
        bare = treedef_is_leaf(self.structure) and len(buffers) == 1
        steps = 0
        for item in items:
            try:
                leaves = (item,) if bare else flatten(item)
            except ValueError:
                raise ValueError(
                    f"Every item must have the pytree structure of the first, {self.structure}, "
                    f"but item {done + steps} is {tree_structure(item)}. Use the same containers "
                    "and keys in all."
                ) from None
            for i in positions:
                try:
                    leaf = asarray(leaves[i])
                    matches = leaf.dtype is dtypes[i] and leaf.shape == shapes[i]
                except (TypeError, ValueError):
                    matches = False
                if not matches:
                    leaf = self._convert(done + steps, i, leaves[i])
                buffers[i] += leaf.tobytes()
            steps += 1
        arrays = [
            np.frombuffer(buffer, dtype).reshape(steps, *shape)
            for buffer, dtype, shape in zip(buffers, dtypes, shapes, strict=True)
        ]
        return steps, tree_unflatten(self.structure, arrays)

    def _convert(self, number: int, position: int, leaf: Any) -> np.ndarray:
        name, expected = self.names[position], self.types[position]
        found = _type_of(number, name, leaf)
        if found != expected:
            raise ValueError(
                f"Every item must have the shapes and dtypes of the first, but {name} is "
                f"{type_name(expected)} in item 0 and {type_name(found)} in item {number}. "
                "Pad or convert the items to one type."
            )
        return np.asarray(leaf, self.dtypes[position])


def _type_of(number: int, name: str, leaf: Any) -> jax.ShapeDtypeStruct:
    try:
        array = np.asarray(leaf)
        if array.dtype.kind not in "biufc" and not jnp.issubdtype(array.dtype, jnp.number):
            raise TypeError(f"{array.dtype} is not a numeric dtype")
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Every leaf of an item must be a number or a numeric array, but {name} of item "
            f"{number} is {leaf!r}. Convert it in the iterator; keep PRNG keys in the carry."
        ) from error
    return jax.ShapeDtypeStruct(array.shape, canonicalize_dtype(array.dtype))
