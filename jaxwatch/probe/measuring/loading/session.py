"""What the runner of a collection tells of its members, whichever framework they were made for."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass


@dataclass
class Batch:
    """So many calls of a benchmark. Whoever makes them fills in their seconds."""

    calls: int
    seconds: float = 0.0


class Session:
    """Hears of each member. This plain one has a benchmark make one call, and measures nothing."""

    def __init__(self) -> None:
        self.error: BaseException | None = None  # The first. A skip is an Unsupported.
        self.names: Sequence[str] = ()
        self.timed_call: Callable[[], object] | None = None  # Of the last benchmark.

    def found(self, names: Sequence[str], benchmarks: Iterable[str]) -> None:
        """These members are selected. Those that are no `benchmarks` are ordinary tests."""
        self.names = names

    def cannot_load(self, file: str, error: BaseException) -> None:
        self.error = self.error or error

    def begin(self, name: str) -> None:
        """A member is about to be set up."""

    def end(self, name: str, error: BaseException | None) -> None:
        self.error = self.error or error

    def tracked(self, value: float) -> None:
        """A benchmark has returned a value of its own, in place of being timed."""

    def batches(self, warm_ups: int = 1, most_calls: int = sys.maxsize) -> Iterator[Batch]:
        """Yield the calls that a benchmark is to make, within what it has asked for."""
        yield Batch(1)

    def time(self, call: Callable[[], object]) -> object:
        """Time a benchmark that may be called any number of times, and return a result."""
        self.timed_call, result = call, None
        for batch in self.batches():
            start = time.perf_counter()
            for _ in range(batch.calls):
                result = waited_for(call())
            batch.seconds = time.perf_counter() - start
        return result

    @contextlib.contextmanager
    def running(self, name: str) -> Iterator[None]:
        """Begin and end a member, whose exception ends only itself."""
        self.begin(name)
        try:
            yield
        except Exception as error:
            self.end(name, error)
        else:
            self.end(name, None)


def waited_for(result: object) -> object:
    """Return a result once JAX has computed it."""
    if result is None or not (jax := sys.modules.get("jax")):
        return result
    for leaf in jax.tree_util.tree_leaves(result):
        if isinstance(leaf, jax.Array) and not leaf.is_deleted():
            leaf.block_until_ready()
    return result
