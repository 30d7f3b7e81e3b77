"""Reports each call that takes JAX's fast path in C++, without taking it off that path.

That path runs no Python, except to rebuild the tree of its results. So the tree gets one more
level, whose rebuilding is the report. It costs under a microsecond.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable
from typing import Any

import jax

Listener = Callable[[], None]

# What JAX hands to C++ for jit, and for the pmap of older releases.
_RECORDS = (
    ("jax._src.interpreters.pxla", "MeshExecutableFastpathData"),
    ("jax._src.api", "_PmapFastpathData"),
)


class _Level:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener


def listen(listener_of: Callable[[Any], Listener | None]) -> None:
    """From now on, tell each executable's listener of its fast calls. This patches JAX for good."""
    for module_name, name in _RECORDS:
        module = vars(importlib.import_module(module_name))
        if name in module:
            module[name] = functools.partial(_listening_record, module[name], listener_of)


def _listening_record(kind: Any, listener_of: Any, *fields: Any, **named: Any) -> Any:
    record = kind(*fields, **named)
    if not (listener := listener_of(record.xla_executable)):
        return record
    trees = importlib.import_module("jax._src.tree_util")
    # Two trees join only if one registry has made both, and a tree does not say which it was.
    for registry in filter(None, map(vars(trees).get, ("dispatch_registry", "default_registry"))):
        with contextlib.suppress(ValueError):
            level = registry.flatten(_Level(listener))[1]
            return record._replace(out_pytree_def=level.compose(record.out_pytree_def))
    return record


def _rebuild(listener: Listener, results: Any) -> Any:
    listener()
    return results[0]


jax.tree_util.register_pytree_node(_Level, lambda level: ((0,), level.listener), _rebuild)
