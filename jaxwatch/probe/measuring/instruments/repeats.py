"""What shows only over many calls: compiling again, and memory that keeps growing."""

import gc
import time

from jaxwatch.probe.measuring.instruments import memory
from jaxwatch.probe.measuring.instruments.phases import Phases
from jaxwatch.probe.measuring.instruments.timing import Repeatable

LATER_CALLS = 2
WINDOW_CALLS, WINDOW_SECONDS = 500, 0.1
# JAX's own caches hold up to 4,096 entries, and Python's 128 unless told otherwise.
ENOUGH_CALLS, FEWEST_CALLS = 6_000, 200
MOST_SECONDS, MOST_BYTES = 15.0, 10**9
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
    """0 once memory stands still. None where it grew over too few calls to tell from a cache."""
    gc.freeze()  # Or each collection would walk all of JAX.
    start, first = time.monotonic(), memory.settled_bytes()
    last, calls, rates = first, 0, []
    while calls < ENOUGH_CALLS and time.monotonic() < start + MOST_SECONDS:
        count = _one_window(program)
        now = memory.settled_bytes()
        is_flat = now - last < max(_FLAT_BYTES, count * _FLAT_BYTES_A_CALL)
        rates.append(0.0 if is_flat else (now - last) / count)
        calls, last = calls + count, now
        if rates[-2:] == [0, 0]:
            return 0.0
        if now - first > MOST_BYTES and len(rates) > 1:
            break
    rate = min(rates[-3:])
    return None if rate and calls < FEWEST_CALLS else rate


def _one_window(program: Repeatable) -> int:
    count, deadline = 0, time.monotonic() + WINDOW_SECONDS
    while not count or (count < WINDOW_CALLS and time.monotonic() < deadline):
        program.restock()
        program.call()
        count += 1
    return count
