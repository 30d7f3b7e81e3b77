"""This process's resident memory."""

import re
import resource
import sys
from pathlib import Path

import psutil


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def forget_peak() -> None:
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS.
    # Unlike ru_maxrss, this can be reset, and is not inherited from the parent process.
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024
