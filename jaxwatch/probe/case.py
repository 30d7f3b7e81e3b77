"""What is measured."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class Unsupported(Exception):
    """The revision lacks an API that the case needs. This is the only reason for a skip."""


class WrongResult(Exception):
    """The case's result is not NumPy's."""


@dataclass
class Case:
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    # Gives the right result with NumPy alone. It runs after the measurement.
    expected: Callable[[], Any] | None = None
    jit: bool = True
    donate: tuple[int, ...] = ()
    # For a program that talks to the host: takes the bare call, and plays the host's part.
    drive: Callable[[Callable[[], Any]], Any] | None = None
    # Resident memory at named moments, which the program's own callbacks fill in.
    rss_marks: dict[str, int] = field(default_factory=dict)
    # The share by which two builds' results may differ, in place of what rounding explains.
    tolerance: float | None = None
