"""Stops a measuring process at a wall-clock limit and a memory limit."""

import contextlib
import subprocess
import time
from typing import Any, Literal

POLL_SECONDS = 0.025

FailureKind = Literal["error", "bad_case", "wrong_result", "crash", "timeout", "out_of_memory"]


class ProbeFailure(Exception):
    """A process gave no answer. `values` are those of the stages that it finished."""

    def __init__(self, kind: FailureKind, summary: str, details: str = "") -> None:
        super().__init__(summary)
        self.kind, self.details = kind, details
        self.values: dict[str, Any] = {}


class Watch:
    """On resident memory, because XLA reserves far more address space than it uses."""

    def __init__(self, seconds: float, most_bytes: int) -> None:
        self._seconds, self._bytes = seconds, most_bytes
        self._deadline = time.monotonic() + seconds

    def check(self, pid: int) -> None:
        import psutil  # Here and below, because the measuring side may lack it.

        if time.monotonic() > self._deadline:
            raise ProbeFailure("timeout", f"it did not finish within {self._seconds:g} s")
        with contextlib.suppress(psutil.Error):
            if psutil.Process(pid).memory_info().rss > self._bytes:
                limit = f"{self._bytes / 1e9:.3g} GB"
                raise ProbeFailure("out_of_memory", f"it went over the memory limit of {limit}")


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    import psutil

    if process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
        process.kill()
    process.wait()
