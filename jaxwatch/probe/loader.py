"""From a reference to the case itself, in the measuring process."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from jaxwatch.probe import case_file, exported
from jaxwatch.probe.case import Case
from jaxwatch.probe.reference import CaseRef


def builder(ref: CaseRef) -> Callable[[], Case]:
    """Imports the case's module, and returns what makes its function and inputs."""
    if ref.owner:
        module_name, class_name = ref.owner.rsplit(".", 1)
        module = importlib.import_module(f"{_import_package(Path(ref.path))}.{module_name}")
        build = functools.partial(getattr(module, class_name)().case, *ref.params)
    else:
        build = functools.partial(case_file.build, case_file.load(Path(ref.path)), *ref.params)
    if ref.artifact:
        return lambda: exported.in_place_of(build(), Path(ref.artifact).read_bytes())
    return build


def _import_package(folder: Path) -> str:
    # Its parent stays off the path: the scan_impls there may be another revision's.
    if folder.name not in sys.modules:
        spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
        assert spec and spec.loader
        sys.modules[folder.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return folder.name
