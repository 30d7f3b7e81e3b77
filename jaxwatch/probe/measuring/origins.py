"""Where a workload's libraries really come from. Importing this imports no JAX."""

import importlib.machinery
import json
import os
import site
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from jaxwatch.probe.case_text import BadCase
from jaxwatch.probe.variables import ON_DISK, STAMP_FILE

_CODE = Path(__file__).parents[3]
_stamp = json.loads((_CODE / STAMP_FILE).read_bytes()) if (_CODE / STAMP_FILE).exists() else {}
LIBRARY_PATHS = tuple(f"{_CODE / package}" for package in _stamp.get("packages", ()))


class LibraryFirst:
    """A script at the root of the repository would import the working tree on every side."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> Any:
        is_ours = name in _stamp.get("packages", ())
        return importlib.machinery.PathFinder.find_spec(name, [str(_CODE)]) if is_ours else None


def imported(own_folder: str) -> dict[str, str]:
    """The origin of each package that came from a checkout. Raises if it is not this build's."""
    found = {}
    shared = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    for name, module in list(sys.modules.items()):
        file = "" if "." in name else getattr(module, "__dict__", {}).get("__file__") or ""
        if name in _stamp.get("packages", ()):
            if file and not file.startswith(LIBRARY_PATHS):
                raise BadCase(
                    f"The case imports {name} from {file}, and not from {_stamp['origin']}. "
                    "Import it by its name alone."
                )
            found[name] = _stamp["origin"]
        elif file.endswith("__init__.py") and not file.startswith(
            (*installed, *shared, own_folder)
        ):
            found[name] = ON_DISK
        elif name == "scan_impls":
            found[name] = ""  # The build knows.
    return found


def runs_library(work: Callable[[], object]) -> bool:
    files = set()

    def note(frame: FrameType, event: str, arg: Any) -> None:
        files.add(frame.f_code.co_filename)

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return any(file.startswith(LIBRARY_PATHS) for file in files)
