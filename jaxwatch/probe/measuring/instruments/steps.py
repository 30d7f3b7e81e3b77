"""Tells how much of a script's run went into its steps, and how much was paid only once."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from jaxwatch.probe.measuring.instruments import hlo

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.watcher import Compiled

Span = tuple[float, float]

# Set-up code calls JAX's small programs again and again too, with much else in between.
_MANY_CALLS = 100


def seconds_of_steps(programs: Sequence["Compiled"], not_steps: Iterable[Span]) -> float:
    """The time from the first to the last call of what is called again, or is a loop in itself.

    `not_steps` holds the times of tracing and compiling, which may lie in between.
    """
    steps = [
        (each.first_call_at, each.last_call_at)
        for each in programs
        if each.first_call_at and (each.calls > 1 or hlo.has_loop(each.text))
        if each.calls >= _MANY_CALLS or not each.is_helper
    ]
    others = list(not_steps)
    return covered([*steps, *others]) - covered(others)


def covered(spans: Iterable[Span]) -> float:
    """The seconds that lie in at least one of the spans."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
