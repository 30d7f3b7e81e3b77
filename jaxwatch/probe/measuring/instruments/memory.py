"""This process's resident memory."""

import gc
import re
import resource
import sys
from pathlib import Path

from jaxwatch.probe.measuring import linux


def resident_bytes() -> int:
    if sys.platform == "linux":
        return _status("VmRSS")
    import psutil  # A user's own environment may lack it.

    return int(psutil.Process().memory_info().rss)


def settled_bytes() -> int:
    """Without garbage, and without free memory, in which growth would hide."""
    gc.collect()
    linux.return_free_memory()
    return resident_bytes()


def device_peak() -> dict[str, int]:
    stats = getattr(sys.modules["jax"].devices()[0], "memory_stats", lambda: None)() or {}
    return {"peak_device_bytes": peak} if (peak := stats.get("peak_bytes_in_use")) else {}


def forget_peak() -> None:
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS.
    # Unlike ru_maxrss, this can be reset, and is not inherited from the parent process.
    return _status("VmHWM")


def _status(name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024
