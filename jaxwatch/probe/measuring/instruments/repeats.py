"""What shows only over many calls: compiling again, and memory that keeps growing."""

import gc
import time

from jaxwatch.probe.measuring.instruments import caches, memory
from jaxwatch.probe.measuring.instruments.phases import Phases
from jaxwatch.probe.measuring.instruments.timing import Repeatable
from jaxwatch.probe.tasks import MOST_REPEATED_SECONDS

LATER_CALLS = 2
WINDOW_CALLS, WINDOW_SECONDS = 500, 0.1
# JAX's own caches hold up to 4,096 entries, and Python's 128 unless told otherwise.
ENOUGH_CALLS, FEWEST_CALLS = 6_000, 2_000
MOST_BYTES = 10**9
_SURELY_A_LEAK = 10**8  # In bytes. A cache that takes more is worth a finding too.
_FLAT_BYTES, _FLAT_BYTES_A_CALL = 16_000, 100


def recompilations(program: Repeatable) -> int:
    phases, count = Phases(), 0
    for _ in range(LATER_CALLS):
        program.restock()  # That compiles a copy.
        before = phases.compilations()
        program.call()
        count += phases.compilations() - before
    return count


def growth_for_each_call(program: Repeatable) -> float | None:
    """Give 0 once memory stands still, and None where it grew too briefly to tell from a cache."""
    gc.freeze()  # Or each collection would walk all of JAX.
    start, first = time.monotonic(), memory.settled_bytes()
    last, calls, rates, readings = first, 0, [], [first]
    while calls < ENOUGH_CALLS and time.monotonic() < start + MOST_REPEATED_SECONDS:
        count = _one_window(program)
        now = memory.settled_bytes()
        is_flat = now - last < max(_FLAT_BYTES, count * _FLAT_BYTES_A_CALL)
        rates.append(0.0 if is_flat else (now - last) / count)
        calls, last = calls + count, now
        readings.append(now)
        # Memory that goes up and down, and is no higher than it was, is not growing either.
        if rates[-2:] == [0, 0] or (len(readings) > 4 and now - readings[-5] < _FLAT_BYTES):
            return 0.0
        if now - first > MOST_BYTES and len(rates) > 1:
            break
    rate = min(rates[-3:])
    if rate and caches.is_mostly_cached(last - first):
        return 0.0
    return None if rate and calls < FEWEST_CALLS and last - first < _SURELY_A_LEAK else rate


def _one_window(program: Repeatable) -> int:
    count, deadline = 0, time.monotonic() + WINDOW_SECONDS
    while not count or (count < WINDOW_CALLS and time.monotonic() < deadline):
        program.restock()
        program.call()
        count += 1
    return count
