"""Reads from the stack of a program's first call whose program it is."""

import functools
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType

import jax

from jaxwatch.probe.measuring.instruments.own_code import not_the_users

_JAX = f"{Path(jax.__file__).parent}/"
# Under these, JAX splits a function in two, and chooses what the first half hands to the second.
_DIFFERENTIATING = (f"{_JAX}_src/interpreters/ad.py", f"{_JAX}_src/interpreters/partial_eval.py")


@dataclass(frozen=True)
class Origin:
    """Where a program comes from."""

    place: str = ""  # The user's line that defines its function, or else the one that led to it.
    is_jaxs: bool | None = None  # Whether its function is JAX's own, where that can be seen.
    is_half_of_a_gradient: bool = False


def origin_of_this_call(libraries: tuple[str, ...]) -> Origin:
    """`libraries` are the folders of the build's own."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame:
        frames.append(frame)
        frame = frame.f_back
    dispatch = next((each for each in frames if each.f_code.co_name == "cache_miss"), None)
    code = _code_of(dispatch.f_locals.get("fun")) if dispatch else None
    lines = [(code.co_filename, code.co_firstlineno)] if code else []
    lines += [(each.f_code.co_filename, each.f_lineno) for each in frames]
    others = not_the_users(libraries)
    return Origin(
        next((f"{Path(file).name}:{n}" for file, n in lines if not file.startswith(others)), ""),
        code.co_filename.startswith(_JAX) if code else None,
        any(each.f_code.co_filename in _DIFFERENTIATING for each in frames),
    )


def _code_of(function: object) -> CodeType | None:
    function = inspect.unwrap(function) if inspect.isfunction(function) else function
    if isinstance(function, functools.partial):
        return _code_of(function.func)
    return function.__code__ if inspect.isfunction(function) or inspect.ismethod(function) else None
