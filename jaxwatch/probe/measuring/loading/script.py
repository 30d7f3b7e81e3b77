"""Runs a script or a notebook's cells as Python would."""

import ast
import builtins
import contextlib
import importlib.abc
import importlib.util
import inspect
import linecache
import os
import runpy
import sys
import threading
from collections.abc import Iterator
from importlib import machinery
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxwatch.probe.case_text import parse
from jaxwatch.probe.measuring import origins
from jaxwatch.probe.measuring.instruments.loops import Loops
from jaxwatch.probe.measuring.loading.magics import Shell
from jaxwatch.probe.subjects import Module, Notebook, Script
from jaxwatch.probe.variables import EXPECTED_JAX


class Exited(Exception):
    """The script ended itself, with a status other than 0."""


def run_file(script: Script) -> None:
    with as_main(script) as module:
        module.__file__ = script.path
        exec(compile(parse(Path(script.path)), script.path, "exec"), vars(module))


def run_module(module: Module) -> None:
    with as_main(module, module.root):
        runpy.run_module(module.name, run_name="__main__", alter_sys=True)


def run_cells(notebook: Notebook, loops: Loops) -> None:
    shell = Shell(loops)
    with as_main(notebook) as module:
        vars(module)["get_ipython"] = lambda: shell
        vars(builtins).setdefault("display", print)
        for number, source in notebook.cells:
            name = f"{notebook.path}, cell {number}"
            linecache.cache[name] = (len(source), None, source.splitlines(True), name)
            code = compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(waiting := eval(code, vars(module))):
                importlib.import_module("asyncio").run(waiting)  # Slow, and seldom needed.


@contextlib.contextmanager
def as_main(script: Script, first_on_path: str = "") -> Iterator[ModuleType]:
    """Yield the module `__main__` for the code to run in, and then wait for its threads."""
    module = ModuleType("__main__")
    os.chdir(script.folder)
    os.environ.setdefault("MPLBACKEND", "agg")  # Or showing a plot would wait for a click.
    sys.path.insert(0, first_on_path or str(Path(script.path).parent))
    _hide_working_trees({Path(sys.path[0]), Path(script.folder), Path(script.folder, "src")})
    sys.argv = [script.path, *script.arguments]
    sys.modules["jaxwatch_server"], sys.modules["__main__"] = sys.modules["__main__"], module
    errors: list[BaseException] = []

    def on_uncaught(seen: Any) -> None:
        if not (seen.thread.daemon or isinstance(seen.exc_value, SystemExit)):
            errors.append(seen.exc_value)

    threading.excepthook = on_uncaught
    try:
        yield module
    except SystemExit as end:
        if end.code:
            status = f"status {end.code}" if isinstance(end.code, int) else repr(str(end.code))
            raise Exited(f"it exited with {status}").with_traceback(end.__traceback__) from None
    for thread in threading.enumerate():
        is_pooled = thread.name.startswith("ThreadPoolExecutor")  # Those end with Python.
        if not (thread.daemon or is_pooled or thread is threading.current_thread()):
            thread.join()
    if errors:  # Python would exit with 0, and the work that was left undone would read as a gain.
        raise errors[0]


def _hide_working_trees(folders: set[Path]) -> None:
    """Have JAX and the library come from the build, although the user's folders come first.

    That is in a clone of either. It holds for a plug-in that searches the path by itself, too.
    """
    hidden = {Path(path).stem for path in origins.LIBRARY_PATHS}
    hidden |= {"jax", "jaxlib"} if EXPECTED_JAX in os.environ else set()
    clones = {each.resolve() for each in folders if any((each / name).exists() for name in hidden)}

    class WithoutThose(machinery.FileFinder):
        def find_spec(self, name: str, target: Any = None) -> Any:
            return None if name in hidden else super().find_spec(name, target)

    def finder_for(folder: str) -> Any:
        if Path(folder).resolve() not in clones:
            raise ImportError
        return WithoutThose(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        )

    sys.path_hooks[:0] = [finder_for] * bool(clones)
