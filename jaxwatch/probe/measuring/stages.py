"""How far a task has come, so that a failure can name its stage and keep what came before."""

from collections.abc import Callable
from typing import Any

Listener = Callable[[str, dict[str, Any]], None]
listeners: list[Listener] = []


def begin(stage: str, so_far: dict[str, Any] | None = None) -> None:
    """`stage` completes the words "it failed while"."""
    for listener in listeners:
        listener(stage, so_far or {})
