"""Tells a cache that is still filling, and will stop at its bound, from a leak."""

import collections
import contextlib
import gc
from collections.abc import Callable, Iterator

from jaxwatch.probe.measuring.instruments import memory

_FEWEST_ENTRIES = 32  # One with fewer has not been filled by a loop.


def is_mostly_cached(grown_bytes: float) -> bool:
    """Whether emptying the bounded caches frees most of a growth. Call it after the last call."""
    gc.unfreeze()
    clearers = list(_of_filling_caches())
    before = memory.settled_bytes() if clearers else 0
    for clear in clearers:
        clear()
    return bool(clearers) and before - memory.settled_bytes() > grown_bytes / 2


def _of_filling_caches() -> Iterator[Callable[[], None]]:
    """Yield what empties each `lru_cache`, of Python or of JAX, and each `deque` with a bound."""
    for each in gc.get_objects():
        if type(each) is collections.deque:
            if _FEWEST_ENTRIES <= len(each) <= (each.maxlen or 0):
                yield each.clear
        elif "lru" in type(each).__name__.lower():
            with contextlib.suppress(AttributeError, TypeError):
                state = each.cache_info()
                if _FEWEST_ENTRIES <= state.currsize <= (state.maxsize or 0):
                    yield each.cache_clear
