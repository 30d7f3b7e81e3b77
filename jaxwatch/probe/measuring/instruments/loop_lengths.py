"""Reads from a running program's stack how far its loops over a `range` have come."""

import ast
import functools
import linecache
from dataclasses import dataclass
from types import FrameType

_NOT_THE_PROGRAMS = ("/jax/", "/jaxwatch/probe/")


@dataclass(frozen=True)
class Loop:
    """A loop that is running."""

    place: tuple[str, int]
    done: int  # Passes.
    length: int


def running_loops(frame: FrameType | None) -> list[Loop | None]:
    """The loops around a frame, the outermost first. None stands for one of unknown length."""
    found: list[Loop | None] = []
    while frame:
        file = frame.f_code.co_filename
        if not any(part in file for part in _NOT_THE_PROGRAMS):
            around = (
                loop
                for loop in _loops_in(file)
                if frame.f_code.co_firstlineno <= loop.lineno < frame.f_lineno
                if frame.f_lineno <= (loop.end_lineno or 0)
            )
            found[:0] = [_progress(loop, frame) for loop in around]
        frame = frame.f_back
    return found


@functools.cache
def _loops_in(file: str) -> list[ast.For | ast.While]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While)]


def _progress(loop: ast.For | ast.While, frame: FrameType) -> Loop | None:
    """It also sees through a progress bar, as in `tqdm(range(n))` and `trange(n)`."""
    if not (isinstance(loop, ast.For) and isinstance(loop.target, ast.Name)):
        return None
    for call in (node for node in ast.walk(loop.iter) if isinstance(node, ast.Call)):
        if not ast.unparse(call.func).endswith("range"):
            continue
        # The bounds are worked out a second time, so they must not do anything.
        if any(isinstance(node, ast.Call) for bound in call.args for node in ast.walk(bound)):
            return None
        names = {**frame.f_globals, **frame.f_locals}
        try:
            passes = range(*(eval(ast.unparse(bound), names) for bound in call.args))
            done = passes.index(int.__index__(names[loop.target.id]))
        except (ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError):
            return None
        return Loop((frame.f_code.co_filename, loop.lineno), done, len(passes))
    return None
