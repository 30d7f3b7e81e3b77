"""Finds the function of a task. Importing this imports no JAX."""

import importlib

from jaxwatch.probe.measuring import remedies
from jaxwatch.probe.measuring.instruments.timing import Pause
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job
from jaxwatch.probe.tasks import Task

_HERE = "jaxwatch.probe.measuring"


def import_jax() -> None:
    """Import JAX and all that the tasks of a case need, so that no fork has to."""
    modules = {f"tasks.{task.function.partition('.')[0]}" for task in Task if task.function}
    for name in (*sorted(modules), "loading.case_file", "loading.suite", "instruments.watcher"):
        importlib.import_module(f"{_HERE}.{name}")
    importlib.import_module(f"{_HERE}.identify").confirm_imports()
    remedies.apply_if_asked()


def run_task(job: Job, pause: Pause) -> Values:
    module, _, function = job.task.function.partition(".")
    return dict(getattr(importlib.import_module(f"{_HERE}.tasks.{module}"), function)(job, pause))
