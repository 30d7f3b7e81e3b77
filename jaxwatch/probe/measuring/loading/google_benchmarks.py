"""Runs a file of google-benchmark. It stands in for that library, whose loops cannot take turns."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any
from unittest import mock

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring.loading import script
from jaxwatch.probe.measuring.loading.session import Batch, Session
from jaxwatch.probe.members import GoogleBenchmarks

_MULTIPLIER = 8  # Between the values of a range, unless a benchmark says otherwise.
_UNSUPPORTED_OPTIONS = ("threads", "thread_range", "dense_thread_range", "thread_per_cpu")


def run(benchmarks: GoogleBenchmarks, session: Session) -> None:
    library = sys.modules["google_benchmark"] = _Library("google_benchmark")
    script.run_file(benchmarks)
    every = (variant for family in library.families for variant in family.variants())
    chosen = [variant for variant in every if benchmarks.selects(variant[0])]
    session.found(names := [name for name, *_ in chosen], names)
    for name, family, arguments in [] if benchmarks.only_lists else chosen:
        with session.running(name):
            if any(option in _UNSUPPORTED_OPTIONS for option, _ in family.options):
                raise Unsupported("jaxwatch times no benchmark in several threads")
            family.function(state := _State(session.batches(), arguments))
            if state.refusal:
                raise Unsupported(f"it skips itself: {state.refusal}")


@dataclass
class _Family:
    """A function, with the options that its decorators have given it."""

    function: Callable[[Any], object]
    options: list[tuple[str, tuple[Any, ...]]] = field(default_factory=list)
    name: str = ""

    def variants(self) -> Iterator[tuple[str, "_Family", Sequence[int]]]:
        """Yield each list of arguments, under the name that google-benchmark gives it."""
        lists: list[Sequence[int]] = []
        labels, step, name = (), _MULTIPLIER, self.name
        for option, given in self.options:
            match option:
                case "name":
                    name = given[0]
                case "arg_name" | "arg_names":
                    labels = given if option == "arg_name" else given[0]
                case "range_multiplier":
                    step = given[0]
                case "arg" | "args":
                    lists.append(given if option == "arg" else given[0])
                case "range":
                    lists += zip(_powers(given, step))
                case "dense_range":
                    lists += zip(range(given[0], given[1] + 1, *given[2:]))
                case "ranges":
                    lists += itertools.product(*(_powers(ends, step) for ends in given[0]))
                case "args_product":
                    lists += itertools.product(*given[0])
        for arguments in lists or [()]:
            named = zip(itertools.chain(labels, itertools.repeat("")), arguments, strict=False)
            parts = (f"{label}:{value:d}" if label else f"{value:d}" for label, value in named)
            yield "/".join([name, *parts]), self, arguments


def _powers(ends: Sequence[int], step: int) -> list[int]:
    low, high = ends
    between = itertools.takewhile(high.__gt__, (step**power for power in itertools.count()))
    return sorted({low, high, *(each for each in between if each > low)})


class _Options:
    def __getattr__(self, option: str) -> Callable[..., Callable[[Any], _Family]]:
        def with_values(*given: Any, **named: Any) -> Callable[[Any], _Family]:
            def decorate(inner: Any) -> _Family:
                family = inner if isinstance(inner, _Family) else _Family(inner)
                order = ("start", "limit", "step")
                values = [named.pop(key) for key in order if key in named] + [*named.values()]
                family.options.insert(0, (option, (*given, *values)))
                return family

            return decorate

        return with_values


class _Library(ModuleType):
    """The module `google_benchmark`. Its units and counters concern only its own report."""

    option = _Options()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.families: list[_Family] = []

    def register(self, inner: Any = None, *, name: str | None = None) -> Any:
        if inner is None:
            return lambda function: self.register(function, name=name)
        family = inner if isinstance(inner, _Family) else _Family(inner)
        family.name = name or family.function.__name__
        self.families.append(family)
        return family.function

    def main(self, argv: object = None) -> None:
        """The benchmarks run once the file has ended."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return mock.MagicMock(name=name)


class _State:
    """What `while state:` asks. It is true once for each call of each batch."""

    def __init__(self, batches: Iterator[Batch], arguments: Sequence[int]) -> None:
        self._batches, self._arguments = batches, arguments
        self._batch: Batch | None = None
        self._left, self._start, self._is_manual = 0, 0.0, False
        self.refusal, self.iterations, self.threads, self.thread_index = "", 0, 1, 0
        self.counters: dict[str, object] = {}
        self.items_processed = self.bytes_processed = 0

    def __bool__(self) -> bool:
        if self._left:
            self._left -= 1
            return True
        self.pause_timing()
        self._batch = None if self.refusal else next(self._batches, None)
        if not self._batch:
            return False
        self._left = self._batch.calls - 1
        self.iterations += self._batch.calls
        self.resume_timing()
        return True

    def range(self, pos: int = 0) -> int:
        return int(self._arguments[pos])

    def pause_timing(self) -> None:
        if self._batch and not self._is_manual:
            self._batch.seconds += time.perf_counter() - self._start

    def resume_timing(self) -> None:
        self._start = time.perf_counter()

    def set_iteration_time(self, seconds: float) -> None:
        assert self._batch
        self._is_manual = True
        self._batch.seconds += seconds

    def skip_with_error(self, message: str) -> None:
        self.refusal, self._left = message, 0

    def set_label(self, label: str) -> None:
        """It concerns only google-benchmark's own report."""
