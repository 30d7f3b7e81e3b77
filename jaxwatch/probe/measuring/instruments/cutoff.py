"""Stops a script that would run for hours, once its steps are steady."""

import math
import sys
import threading
import time
from typing import TYPE_CHECKING

from jaxwatch.probe.measuring.instruments.loop_lengths import Loop, running_loops

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.watcher import Compiled

# Steps are steady after this long and this many calls without a new program.
_STEADY_SECONDS, _STEADY_CALLS = 4.0, 5
_SECONDS_BETWEEN_LOOKS, _RECENT = 0.25, 200


class SeenEnough(BaseException):
    """Ends a run whose rest is not needed."""


class Cutoff:
    """Hears of every call, and raises SeenEnough where the run should end.

    That is at the call that `stop_after` names, as a program and a count. Otherwise it is as soon
    as a steady run is seen to need more than `most_seconds`. A run whose loop does not show its
    length gets half of that.
    """

    def __init__(self, stop_after: tuple[str, int] | None, most_seconds: float) -> None:
        self.is_running = True  # The probe's own calls come after the run.
        self.stopped_after: tuple[str, int] | None = None
        self.steady_seconds = 0.0  # For which it ran without a new program, until it was stopped.
        self.calls_until_steady: dict[str, int] = {}
        self._name, self._count = stop_after or ("", 0)
        self._most_seconds = most_seconds
        self._start = self._newest_at = time.perf_counter()
        self._next_look = math.inf if stop_after else self._start + _STEADY_SECONDS / 4
        self._programs: list[Compiled] = []
        self._first_seen: dict[object, tuple[int, float]] = {}  # By loop: its pass, and when.

    def after_call(self, program: "Compiled") -> None:
        if program.calls == 1:
            self._newest_at = program.last_call_at
            self._programs.append(program)
            self.calls_until_steady = {each.name: each.calls for each in self._programs[-_RECENT:]}
        if self.stopped_after or (program.name == self._name and program.calls >= self._count):
            self._stop(program)
        elif program.last_call_at > self._next_look:
            self._next_look = program.last_call_at + _SECONDS_BETWEEN_LOOKS
            if self._is_too_long(program):
                self._stop(program)

    def _stop(self, program: "Compiled") -> None:
        if self.is_running and threading.current_thread() is threading.main_thread():
            self.stopped_after = self.stopped_after or (program.name, program.calls)
            raise SeenEnough

    def _is_too_long(self, program: "Compiled") -> bool:
        now, loops = program.last_call_at, running_loops(sys._getframe())
        spent, quiet = now - self._start, now - self._newest_at
        left = max((self._seconds_left(loop, now) for loop in loops if loop), default=0.0)
        calls = program.calls - self.calls_until_steady.get(program.name, 0)
        if quiet < _STEADY_SECONDS or calls < _STEADY_CALLS:
            return False
        self.steady_seconds = quiet
        if spent + left > self._most_seconds:
            return True
        shows_its_length = bool(loops and loops[0])
        return not shows_its_length and spent > self._most_seconds / 2 and quiet > spent / 2

    def _seconds_left(self, loop: Loop, now: float) -> float:
        """At least. The pass that is running counts as nearly over."""
        first, then = self._first_seen.get(loop.place, (loop.done, now))
        if loop.done < first or then < self._newest_at:  # It began anew, or had to compile.
            first, then = loop.done, now
        self._first_seen[loop.place] = first, then
        return (loop.length - loop.done - 1) * (now - then) / (loop.done - first + 1)
