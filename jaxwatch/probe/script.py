"""Runs a script or a notebook's cells as Python would, and says when it has imported JAX."""

import ast
import builtins
import importlib.abc
import importlib.util
import inspect
import json
import linecache
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxwatch.probe.case_text import parse
from jaxwatch.probe.loops import Loops
from jaxwatch.probe.magics import Shell
from jaxwatch.probe.reference import CaseRef


class Exited(Exception):
    """The script ended itself, with a status other than 0."""


def run(script: CaseRef, loops: Loops) -> None:
    """To its end, and that of the work that it has started."""
    path, module = Path(script.path), ModuleType("__main__")
    os.chdir(script.folder)
    os.environ.setdefault("MPLBACKEND", "agg")  # Or showing a plot would wait for a click.
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path), *script.arguments]
    sys.modules["jaxwatch_server"], sys.modules["__main__"] = sys.modules["__main__"], module
    try:
        if script.cells:
            _run_cells(script, module, Shell(loops))
        else:
            module.__file__ = str(path)
            exec(compile(parse(path), str(path), "exec"), vars(module))
    except SystemExit as end:
        if end.code:
            status = f"status {end.code}" if isinstance(end.code, int) else repr(str(end.code))
            raise Exited(f"it exited with {status}").with_traceback(end.__traceback__) from None
    for thread in threading.enumerate():
        is_pooled = thread.name.startswith("ThreadPoolExecutor")  # Those end with Python.
        if not (thread.daemon or is_pooled or thread is threading.current_thread()):
            thread.join()


def _run_cells(script: CaseRef, module: ModuleType, shell: Shell) -> None:
    vars(module)["get_ipython"] = lambda: shell
    vars(builtins).setdefault("display", print)
    for number, source in json.loads(Path(script.cells).read_bytes()):
        name = f"{script.path}, cell {number}"
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        code = compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(waiting := eval(code, vars(module))):
            importlib.import_module("asyncio").run(waiting)  # Slow to import, and seldom needed.


class WhenJaxIsImported(importlib.abc.MetaPathFinder):
    """The script imports it itself, because the variables that it sets before then count."""

    def __init__(self, then: Callable[[float], None]) -> None:
        self._then, self._is_searching = then, False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "jax" or self._is_searching:
            return None
        self._is_searching = True
        spec: Any = importlib.util.find_spec(name)
        self._is_searching = False
        execute = spec.loader.exec_module

        def timed(module: ModuleType) -> None:
            start = time.perf_counter()
            execute(module)
            self._then(time.perf_counter() - start)

        spec.loader.exec_module = timed
        return spec
