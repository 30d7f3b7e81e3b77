"""Stops a measuring process at a wall-clock limit and a memory limit."""

import contextlib
import os
import re
import subprocess
import time
from typing import Any, Literal

POLL_SECONDS = 0.025
# Two sides of a comparison are in memory at once.
DEFAULT_SHARE_OF_MEMORY = 0.4
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}

FailureKind = Literal["error", "bad_case", "wrong_result", "crash", "timeout", "out_of_memory"]


class ProbeFailure(Exception):
    """A process gave no answer. `values` are those of the stages that it finished."""

    def __init__(self, kind: FailureKind, summary: str, details: str = "") -> None:
        super().__init__(summary)
        self.kind, self.details = kind, details
        self.values: dict[str, Any] = {}


def parse_bytes(text: str) -> int:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", text.lower())
    if not found or not float(found[1]):
        raise ValueError(f"'{text}' is not an amount of memory, such as 500MB or 4GB.")
    unit = 1024 ** (list(_UNITS).index(found[2]) + 1) if found[3] else _UNITS[found[2]]
    return int(float(found[1]) * unit)


def memory_limit() -> int:
    if chosen := os.environ.get("JAXWATCH_MEMORY_LIMIT"):
        return parse_bytes(chosen)
    import psutil  # Here and below, because the measuring side may lack it.

    return int(psutil.virtual_memory().total * DEFAULT_SHARE_OF_MEMORY)


class Watch:
    """On resident memory, because XLA reserves far more address space than it uses."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._bytes = seconds, memory_limit()
        self._deadline = time.monotonic() + seconds

    def check(self, pid: int) -> None:
        import psutil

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
