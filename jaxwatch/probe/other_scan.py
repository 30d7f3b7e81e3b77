"""Puts one of the library's scans in the place of `lax.scan`, to see whether it is a cure."""

import importlib
import os
import sys
from typing import Any

from jaxwatch.probe.reference import OTHER_SCAN


def install_if_asked() -> None:
    if not (name := os.environ.get(OTHER_SCAN)):
        return
    lax: Any = sys.modules["jax"].lax
    own, other = lax.scan, getattr(importlib.import_module("scan_impls"), name)

    def scan(*arguments: Any, **options: Any) -> Any:
        is_inner = str(sys._getframe(1).f_globals.get("__name__")).startswith("scan_impls")
        return (own if is_inner else other)(*arguments, **options)

    lax.scan = scan
