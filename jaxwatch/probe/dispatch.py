"""Finds the code of a task. Importing this imports no JAX."""

import importlib
import os
import time
from typing import Any

from jaxwatch.probe import inside_tasks, other_scan, script_tasks
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.reference import CaseRef
from jaxwatch.probe.timing import Pause

_OF_PROGRAMS = ("programs", "program_timings", "saved_programs")
_REPLAYS = {"replay": True, "replay_compiling": False}  # Whether it runs them too.


def import_jax() -> None:
    """And all that the tasks of a case need, so that no fork has to."""
    for name in ("loader", "tasks", "program_tasks"):
        _module(name)
    _module("identify").confirm_imports()
    other_scan.install_if_asked()


def answer(case: CaseRef, task: str, pause: Pause, has_settings: bool) -> dict[str, Any]:
    if task in _REPLAYS:
        return {"values": _module("replay").measure(pause, runs=_REPLAYS[task])}
    if task == "python_of_import":
        return {"values": inside_tasks.python_of_import()}
    looks_inside = getattr(inside_tasks, task, None)
    if case.is_script and looks_inside:
        return {"values": looks_inside(inside_tasks.Subject(case, None))}
    if case.is_script:
        if task not in ("exact", "timings", "saved_programs"):
            raise Unsupported("it is a script")
        return {"values": getattr(script_tasks, task)(case, pause)}
    if task == "import":
        return {"values": _import_time(pause)}
    inherited = set(os.environ.items())
    build = _module("loader").builder(case)
    late = {k: v for k, v in set(os.environ.items()) - inherited if k.startswith("JAX_")}
    if late and not has_settings:  # JAX reads these only as it is imported.
        return {"settings": late}
    if looks_inside:
        return {"values": looks_inside(inside_tasks.Subject(case, build))}
    if task in _OF_PROGRAMS:
        return {"values": getattr(_module("program_tasks"), task)(case, build, pause)}
    return {"values": getattr(_module("tasks"), task)(build, pause)}


def _import_time(pause: Pause) -> dict[str, float]:
    pause()
    start = time.perf_counter()
    importlib.import_module("jax")
    seconds = time.perf_counter() - start
    pause()
    _module("identify").confirm_imports()
    return {"import_time": seconds}


def _module(name: str) -> Any:
    return importlib.import_module(f"jaxwatch.probe.{name}")
