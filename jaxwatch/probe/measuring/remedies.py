"""Makes the edits that `explain` may advise, so that each is run before it is offered."""

import importlib
import json
import os
import sys
from typing import Any

from jaxwatch.probe.measuring.instruments import inner_lines
from jaxwatch.probe.variables import COMPILER_OPTIONS, INNER_LINES, OTHER_SCAN


def apply_if_asked() -> None:
    """Call this as soon as JAX has been imported."""
    if name := os.environ.get(OTHER_SCAN):
        _replace_scan(name)
    if asked := os.environ.get(COMPILER_OPTIONS):
        _add_compiler_options(*json.loads(asked))
    if os.environ.get(INNER_LINES):
        inner_lines.keep()


def _replace_scan(name: str) -> None:
    lax: Any = sys.modules["jax"].lax
    own, other = lax.scan, getattr(importlib.import_module("scan_impls"), name)

    def scan(*arguments: Any, **options: Any) -> Any:
        is_inner = str(sys._getframe(1).f_globals.get("__name__")).startswith("scan_impls")
        return (own if is_inner else other)(*arguments, **options)

    lax.scan = scan


def _add_compiler_options(function: str, compiler_options: dict[str, Any]) -> None:
    """Have `jax.jit` pass them for the function of that name, or without one for a case's own."""
    jax: Any = sys.modules["jax"]
    own = jax.jit

    def jit(*arguments: Any, **options: Any) -> Any:
        if function:
            is_meant = any(getattr(each, "__name__", "") == function for each in arguments[:1])
        else:
            is_meant = str(sys._getframe(1).f_globals.get("__name__")).startswith("jaxwatch.")
        return own(
            *arguments, **options, **({"compiler_options": compiler_options} if is_meant else {})
        )

    jax.jit = jit
