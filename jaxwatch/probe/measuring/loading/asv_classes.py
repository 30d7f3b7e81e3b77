"""Runs a module that was written for asv, in a build that need not have asv."""

import contextlib
import functools
import importlib
import inspect
import itertools
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.case_text import ASV_PREFIXES, module_of
from jaxwatch.probe.measuring.loading.script import as_main
from jaxwatch.probe.measuring.loading.session import Session, waited_for
from jaxwatch.probe.members import AsvClasses

_MOST_SET_UPS = 5  # Of a benchmark that needs its setup again for each sample.


def run(benchmarks: AsvClasses, session: Session) -> None:
    root, name = module_of(Path(benchmarks.path))
    with as_main(benchmarks, str(root)):
        every = _benchmarks_in(importlib.import_module(name))
        chosen = [each for each in every if benchmarks.selects(each.name)]
        session.found(names := [each.name for each in chosen], names)
        for each in [] if benchmarks.only_lists else chosen:
            with session.running(each.name):
                each.run(session)


@dataclass
class _Benchmark:
    """One function or method, at one combination of its parameters."""

    name: str
    function: Callable[..., Any]
    owners: list[Any]  # Where asv looks for its attributes: the function, its instance, its module.
    params: tuple[Any, ...] = ()

    def attributes(self, name: str) -> list[Any]:
        return [getattr(each, name) for each in self.owners if hasattr(each, name)]

    def run(self, session: Session) -> None:
        if not (kind := self.function.__name__).startswith(("time_", "track_")):
            raise Unsupported(f"a {kind.partition('_')[0]} benchmark needs a process of its own")
        arguments = (*map(_cached, self.attributes("setup_cache")[:1]), *self.params)
        call = functools.partial(self.function, *arguments)
        number = next(iter(self.attributes("number")), 0)
        if kind.startswith("track_"):
            with self._set_up(arguments):
                session.tracked(float(call()))
        elif not number:
            with self._set_up(arguments):
                session.time(call)
        else:
            for batch in session.batches(warm_ups=0, most_calls=_MOST_SET_UPS):
                for _ in range(batch.calls):
                    with self._set_up(arguments):
                        start = time.perf_counter()
                        for _ in range(number):
                            waited_for(call())
                        batch.seconds += (time.perf_counter() - start) / number

    @contextlib.contextmanager
    def _set_up(self, arguments: tuple[Any, ...]) -> Iterator[None]:
        try:
            for setup in reversed(self.attributes("setup")):
                setup(*arguments)
        except NotImplementedError:  # asv's sign for a skip.
            raise Unsupported("it skips itself") from None
        yield
        for teardown in self.attributes("teardown"):
            teardown(*arguments)


@functools.cache
def _cached(setup_cache: Callable[[], object]) -> object:
    return setup_cache()


def _benchmarks_in(module: ModuleType) -> Iterator[_Benchmark]:
    stem = module.__name__.rpartition(".")[2]
    for name, value in list(vars(module).items()):
        if inspect.isfunction(value) and name.startswith(ASV_PREFIXES):
            yield from _with_params(_Benchmark(f"{stem}.{name}", value, [value, module]))
        elif inspect.isclass(value) and not (name.startswith("_") or inspect.isabstract(value)):
            methods = [each for each in dir(value) if each.startswith(ASV_PREFIXES)]
            instance = value() if methods and value.__module__ == module.__name__ else None
            for method in methods if instance is not None else ():
                bound, whole = getattr(instance, method), f"{stem}.{name}.{method}"
                yield from _with_params(_Benchmark(whole, bound, [bound, instance, module]))


def _with_params(plain: _Benchmark) -> Iterator[_Benchmark]:
    lists = list(next(iter(plain.attributes("params")), []))
    if lists and not isinstance(lists[0], list | tuple):
        lists = [lists]
    for params in itertools.product(*lists):
        shown = re.sub(r" at 0x[0-9a-f]+", "", ", ".join(map(repr, params)))
        name = f"{plain.name}({shown})" if params else plain.name
        yield _Benchmark(name, plain.function, plain.owners, params)
