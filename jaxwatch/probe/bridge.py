"""Makes asv benchmark methods out of the probe's tasks.

Each method carries its `task`, `metric` and `samples`, which asv's discovery hands on to the
tracker. With them the tracker can ask the probe itself, and share one measurement among methods.
"""

import contextlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxwatch.probe import case_text
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.subjects import in_suite
from jaxwatch.probe.tasks import Task
from jaxwatch.probe.variables import asked_backend, without_jax_settings

Method = Callable[..., Any]

# asv's test can never be significant with 6 samples, and one outlier defeats it with 8.
COLD_SAMPLES = 10


def tracked(task: str, metric: str, unit: str, samples: int = 1) -> Method:
    def track(self: Any, *params: Any) -> Any:
        return _measure(self, params, task, metric, samples)

    return _labelled(track, task=task, metric=metric, unit=unit, samples=samples)


def sampled(task: str, metric: str) -> Method:
    return tracked(task, metric, "seconds", COLD_SAMPLES)


def peak(task: str, metric: str) -> Method:
    def peakmem(self: Any, *params: Any) -> None:
        from asv_runner.benchmarks import peakmem as runner

        value = _measure(self, params, task, metric, samples=1)
        # asv would report this process's lifetime peak, which is the imports' or even asv's own.
        runner.get_maxrss = lambda: value

    return _labelled(peakmem, task=task, metric=metric, samples=1)


def warm_call(family: type) -> Method:
    warmed = _Warmed(family)

    def time_run(self: Any, *params: Any) -> None:
        warmed.call()

    # On the method, not the class, so that the class's other benchmarks do not import JAX.
    return _labelled(time_run, task="warm_call", metric="run_time", setup=warmed.prepare)


def for_case_file(method: Method, path: str) -> Method:
    """A copy that names its file, because base classes share their methods."""

    def copy(self: Any, *params: Any) -> Any:
        return method(self, *params)

    return _labelled(copy, **{**vars(method), "case_file": path})


def case_files_in(folder: Path) -> Iterator[Path]:
    """A file without `build` is a helper. One that does not parse is listed, to fail by name."""
    for path in sorted(folder.glob("[!.]*.py")):
        with contextlib.suppress(case_text.BadCase):
            if not case_text.may_define_build(case_text.parse(path)):
                continue
        yield path


def listed_sizes(path: Path) -> list[int]:
    """Empty for a faulty file too, so that it cannot stop the discovery of all others."""
    try:
        return case_text.sizes_in(path)
    except case_text.BadCase:
        return []


class _Warmed:
    call: Callable[[], Any]

    def __init__(self, family: type) -> None:
        self._family = family

    def prepare(self, *params: Any) -> None:
        if hasattr(self, "call"):  # asv runs setup again before every sample.
            return
        clean = without_jax_settings(os.environ, asked_backend())
        os.environ.clear()
        os.environ.update(clean)
        try:
            from jaxwatch.probe.measuring.identify import confirm_imports
            from jaxwatch.probe.measuring.loading.program import PreparedCase

            confirm_imports()
            program = PreparedCase(self._family().case(*params))
            program.check(program.call())
        except Unsupported as reason:
            raise NotImplementedError(reason) from None  # asv's sign for a skip.
        except NotImplementedError as error:
            raise RuntimeError(f"NotImplementedError: {error}") from error
        self.call = program.call


def _labelled(method: Method, **labels: Any) -> Method:
    vars(method).update(labels)
    return method


def _measure(family: Any, params: Sequence[Any], task: str, metric: str, samples: int) -> Any:
    """Give NaN for a skip, one value, or several in the form from which asv takes statistics."""
    from jaxwatch.probe.caller.client import Probe
    from jaxwatch.probe.caller.interpreter import Interpreter

    package, _, module = type(family).__module__.partition(".")
    folder, owner = Path(sys.modules[package].__path__[0]), f"{module}.{type(family).__name__}"
    subject = in_suite(folder, owner, params, getattr(family, "case_file", ""))
    try:
        with Probe(Interpreter(sys.executable, tuple(filter(None, sys.path)))) as probe:
            taken = [
                probe.measure(subject, Task.named(task), family.timeout).get(metric)
                for _ in range(samples)
            ]
    except Unsupported:
        return math.nan
    if None in taken:
        return math.nan
    return {"samples": taken, "number": 1} if samples > 1 else taken[0]
