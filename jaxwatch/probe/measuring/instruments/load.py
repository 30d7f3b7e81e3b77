"""Tells whether other processes kept the machine busy while this one was timed."""

import os
import sys
import time
from pathlib import Path

_BUSY_SHARE = 0.15  # Of all cores.


class Load:
    """Measures from its creation on. Only Linux tells, so elsewhere nothing counts as quiet."""

    def __init__(self) -> None:
        self._start, self._others = time.perf_counter(), _seconds_of_others()

    def was_quiet(self) -> bool:
        available = (time.perf_counter() - self._start) * (os.cpu_count() or 1)
        others = _seconds_of_others() - self._others
        return sys.platform == "linux" and others < _BUSY_SHARE * available


def _seconds_of_others() -> float:
    if sys.platform != "linux":
        return 0.0
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    idle = ticks[3] + ticks[4]
    return (sum(ticks) - idle) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
