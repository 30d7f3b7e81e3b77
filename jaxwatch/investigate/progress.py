"""Says how far a command has come: as one bar in a terminal, and as lines in a log."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

log = logging.getLogger(__name__)

_LONG_ROUND_SECONDS, _PAIRS_FOR_A_LINE = 5.0, 4


@dataclass
class Estimate:
    """How long the running command still needs. It is corrected as the command learns more."""

    runs_to_come: float  # Of the user's code on each side, beyond the pairs that are known of.
    start: float = field(default_factory=time.monotonic)
    run_seconds: float = 0.0  # Of one such run on both sides, or 0 before the first.
    pairs_end_at: float = 0.0
    other_seconds: float = 0.0  # Budgets that searches will use up.

    def seconds_left(self) -> float | None:
        if not self.run_seconds:
            return None
        pairs = max(self.pairs_end_at - time.monotonic(), 0)
        return pairs + max(self.runs_to_come, 0.5) * self.run_seconds + self.other_seconds


_current: ContextVar[Estimate | None] = ContextVar("estimate", default=None)


@contextlib.contextmanager
def estimating(estimate: Estimate) -> Iterator[None]:
    token = _current.set(estimate)
    try:
        yield
    finally:
        _current.reset(token)


def expect(runs: float, other_seconds: float = 0.0) -> None:
    """Say what the rest of the command is likely to take."""
    if estimate := _current.get():
        estimate.runs_to_come, estimate.other_seconds = runs, other_seconds


def ran(seconds: float) -> None:
    """Note the time of a first look at the user's code."""
    if estimate := _current.get():
        estimate.run_seconds = max(estimate.run_seconds, seconds)


def pair(done: int, still_open: int, series_count: int, due: int, round_seconds: float) -> None:
    """Note that a round of pairs begins, and that `due` more lead to the next verdicts."""
    if estimate := _current.get():
        estimate.pairs_end_at = time.monotonic() + due * round_seconds
    is_slow = round_seconds > _LONG_ROUND_SECONDS
    if is_slow or done % _PAIRS_FOR_A_LINE == 0:
        ending = f". About {in_words(due * round_seconds)} to the next verdicts" * is_slow
        log.info("Pair %d: %d of %d benchmarks open%s", done + 1, still_open, series_count, ending)


def in_words(seconds: float) -> str:
    return f"{math.ceil(seconds / 60)} min" if seconds > 90 else f"{seconds:.0f} s"
