"""Keeps the source lines of what a primitive's lowering rule traces, for a profile.

JAX gives all that the one line that binds the primitive. A library such as lineax has its whole
solver there, and a profile could then not tell one of its lines from another.
"""

import importlib
from typing import Any


def keep() -> None:
    """Patch JAX for good. The programs stay the same, and take longer to lower."""
    mlir = vars(importlib.import_module("jax._src.interpreters.mlir"))
    mlir["source_info_util"] = _WithoutTheCallersLine(mlir["source_info_util"])
    if "_uncacheable_primitives" in mlir:  # A cached rule gets the line of each of its uses.
        mlir["_uncacheable_primitives"] = _AllPrimitives()


class _WithoutTheCallersLine:
    def __init__(self, module: Any) -> None:
        self._module = module

    def user_context(self, traceback: object, **options: Any) -> Any:
        return self._module.user_context(None, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class _AllPrimitives(set[object]):
    def __contains__(self, primitive: object) -> bool:
        return True
