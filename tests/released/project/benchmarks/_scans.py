"""The scans under test, as the measured revision has them."""

from collections.abc import Callable
from typing import Any

from jaxwatch.probe.case import Unsupported


def scan_named(name: str) -> Callable[..., Any]:
    from scan_impls import IMPLEMENTATIONS

    if name not in IMPLEMENTATIONS:
        raise Unsupported(f"this revision's scan_impls has no scan named {name!r}")
    return IMPLEMENTATIONS[name]
