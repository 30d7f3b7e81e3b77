"""Stops a measuring process at a wall-clock limit and a memory limit."""

import contextlib
import os
import signal
import subprocess
import time

import psutil

from jaxwatch.probe.outcome import ProbeFailure

POLL_SECONDS = 0.025


class Watch:
    """A limit on time and on resident memory. XLA reserves far more address space than it uses."""

    def __init__(self, seconds: float, most_bytes: int) -> None:
        self._seconds, self._bytes = seconds, most_bytes
        self._deadline = time.monotonic() + seconds

    def check(self, pid: int) -> None:
        if time.monotonic() > self._deadline:
            raise ProbeFailure("timeout", f"it did not finish within {self._seconds:g} s")
        with contextlib.suppress(psutil.Error):
            if psutil.Process(pid).memory_info().rss > self._bytes:
                limit = f"{self._bytes / 1e9:.3g} GB"
                raise ProbeFailure("out_of_memory", f"it went over the memory limit of {limit}")


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    """End a process that leads its own group, with all that it has started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS says so of the dead.
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
