"""Argument checks. Each error gives the rule, the offending value and the fix."""

import operator
from typing import Any

from jax.tree_util import keystr, tree_leaves, tree_leaves_with_path, tree_structure

from scan_impls._compat import is_symbolic
from scan_impls._types import PyTree, is_weak, type_name


def named_leaves(name: str, tree: PyTree) -> list[tuple[str, Any]]:
    """Each leaf with the expression that reaches it, such as `xs['reward'][0]`."""
    return [(name + keystr(path), leaf) for path, leaf in tree_leaves_with_path(tree)]


def static_int(name: str, value: Any, minimum: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(
            f"`{name}` must be an integer that is known while tracing, but it is {value!r}. "
            "Pass a Python int; under `jax.jit`, make it a static argument."
        ) from None
    if number < minimum:
        raise ValueError(f"`{name}` must be at least {minimum}, but it is {number}.")
    return number


def check_step(f: Any) -> None:
    if not callable(f):
        raise TypeError(f"The step `f` must be callable, but it is {f!r}. Pass it first.")


def scan_length(xs: PyTree, length: int | None) -> int:
    """The number of steps, on which `length` and every array in `xs` must agree."""
    sizes = {}
    if length is not None:
        sizes["`length`"] = length if is_symbolic(length) else static_int("length", length, 0)
    for name, leaf in named_leaves("xs", xs):
        if not getattr(leaf, "shape", ()):
            raise ValueError(
                f"Every leaf of `xs` must be an array with a leading axis to scan over, but {name} "
                f"is {leaf!r}. Stack per-step values into one array, and close over constants."
            )
        sizes[f"the leading axis of {name}"] = leaf.shape[0]
    if not sizes:
        raise ValueError("A scan needs a length, but `xs` holds no arrays. Pass `xs` or `length`.")
    (first, steps), *others = sizes.items()
    for name, size in others:
        if size != steps:
            raise ValueError(
                f"A scan's inputs must agree on its length, but {first} is {steps} and {name} is "
                f"{size}. Slice or pad them to one length."
            )
    return steps


def check_known_length(length: Any, subject: str, alternative: str) -> None:
    if is_symbolic(length):
        raise ValueError(
            f"{subject} needs a length that is known while tracing, but it is the symbolic "
            f"dimension `{length}`. Export with a fixed length, or {alternative}."
        )


def check_pair(result: Any) -> tuple[PyTree, PyTree]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(
            f"The step must return a pair (carry, y), but it returned {tree_structure(result)}. "
            "Return `carry, None` if there is no per-step output."
        )
    return result[0], result[1]


def check_carry(before: PyTree, after: PyTree) -> None:
    """Compare shapes and dtypes. A weak type may change, as `lax.scan` then promotes it."""
    expected: object = tree_structure(before)
    if expected != tree_structure(after):
        raise TypeError(
            "The step must return a carry with the pytree structure of `init`, but `init` is "
            f"{expected} and the returned carry is {tree_structure(after)}. "
            "Use the same containers and keys in both."
        )
    pairs = list(zip(named_leaves("carry", before), tree_leaves(after), strict=True))
    if any(is_weak(old) and old.dtype != new.dtype for (_, old), new in pairs):
        return
    changes = [
        f"{name} goes in as {type_name(old)} and comes out as {type_name(new)}"
        for (name, old), new in pairs
        if hasattr(old, "dtype") and type_name(old) != type_name(new)
    ]
    if changes:
        raise TypeError(
            f"The step must keep the carry's shapes and dtypes, but {', and '.join(changes)}. "
            "Give `init` the type that the step returns, or convert the step's result."
        )
