"""The tasks on `import jax` itself. They leave their subject alone."""

import importlib
import time

from jaxwatch.probe.measuring.instruments.sampler import Stacks
from jaxwatch.probe.measuring.instruments.timing import Pause
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job


def import_time(job: Job, pause: Pause) -> Values:
    pause()
    start = time.perf_counter()
    importlib.import_module("jax")
    seconds = time.perf_counter() - start
    pause()
    from jaxwatch.probe.measuring.identify import confirm_imports

    confirm_imports()
    return {"import_time": seconds}


def python_of_import(job: Job, pause: Pause) -> Values:
    stacks, start = Stacks(with_imports=True), time.perf_counter()
    with stacks.sampling():
        importlib.import_module("jax")
    return stacks.answer() | {"total": time.perf_counter() - start}
