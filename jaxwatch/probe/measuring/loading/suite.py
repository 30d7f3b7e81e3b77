"""Finds a case among the classes of a suite."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxwatch.probe.case import Case


def builder(folder: Path, owner: str, params: Sequence[Any]) -> Callable[[], Case]:
    """Import a class's module, and return what makes its function and inputs."""
    module_name, class_name = owner.rsplit(".", 1)
    module = importlib.import_module(f"{_import_package(folder)}.{module_name}")
    return functools.partial(getattr(module, class_name)().case, *params)


def _import_package(folder: Path) -> str:
    # Its parent stays off the path: the scan_impls there may be another revision's.
    if folder.name not in sys.modules:
        spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
        assert spec and spec.loader
        sys.modules[folder.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return folder.name
