"""What Linux offers for cheap and steady timings. Elsewhere each of these does nothing."""

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

_MADV_POPULATE_READ = 22
_MADV_POPULATE_WRITE = 23


def can_fork_faithfully() -> bool:
    """Whether a fork can be made to time like a new interpreter here (Linux 5.14 and later)."""
    return sys.platform == "linux" and _libc().madvise(0, 0, _MADV_POPULATE_WRITE) == 0


def current_core() -> int:
    return int(_libc().sched_getcpu()) if sys.platform == "linux" else -1


def move_to_core(core: int) -> None:
    """Move there, and be free to leave: threads that start later must not inherit a pin."""
    if sys.platform == "linux" and core in (allowed := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


def seconds_without_a_core() -> float:
    """How long this process's threads have been ready to run, and had to wait."""
    nanoseconds = 0
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):  # It has just ended.
            nanoseconds += int((thread / "schedstat").read_text().split()[1])
    return nanoseconds / 1e9


def return_free_memory() -> None:
    if sys.platform == "linux" and hasattr(_libc(), "malloc_trim"):
        _libc().malloc_trim(0)


def resident_ranges() -> list[tuple[int, int, int]]:
    """The memory that this process has touched: start, length, and how a fork should touch it."""
    page = os.sysconf("SC_PAGE_SIZE")
    ranges = []
    with Path("/proc/self/pagemap").open("rb", buffering=0) as pagemap:
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, access = line.split()[:2]
            if not access.startswith("r") or "[v" in line:
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            pagemap.seek(start // page * 8)
            top_bytes = pagemap.read((end - start) // page * 8)[7::8]
            present = top_bytes.translate(bytes(value >> 7 for value in range(256))) + b"\0"
            advice = _MADV_POPULATE_WRITE if access == "rw-p" else _MADV_POPULATE_READ
            last = 0
            while (first := present.find(1, last)) >= 0:
                last = present.find(0, first)
                ranges.append((start + first * page, (last - first) * page, advice))
    return ranges


def take_own_copy(ranges: list[tuple[int, int, int]]) -> None:
    """Take the page faults now that a new interpreter took while importing, outside the timing."""
    madvise = _libc().madvise
    for start, length, advice in ranges:
        madvise(start, length, advice)


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    return libc
