"""What is measured, and how a fresh process finds it."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class Unsupported(Exception):
    """The revision lacks an API that the case needs. This is the only reason for a skip."""


class WrongResult(Exception):
    """The case's result is not NumPy's."""


@dataclass
class Case:
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    # Gives the right result with NumPy alone. It runs after the measurement.
    expected: Callable[[], Any] | None = None
    jit: bool = True
    # For a program that talks to the host: takes the bare call, and plays the host's part.
    drive: Callable[[Callable[[], Any]], Any] | None = None
    # Resident memory at named moments, which the program's own callbacks fill in.
    rss_marks: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CaseRef:
    """One parameter combination of a suite class."""

    package_dir: str
    owner: str  # Such as "polyval.Polyval".
    params: Sequence[Any]

    def load(self) -> Case:
        module_name, class_name = self.owner.rsplit(".", 1)
        module = importlib.import_module(f"{self._import_package()}.{module_name}")
        case: Case = getattr(module, class_name)().case(*self.params)
        return case

    def _import_package(self) -> str:
        # Its parent stays off the path: the scan_impls there may be another revision's.
        folder = Path(self.package_dir)
        if folder.name not in sys.modules:
            spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
            assert spec and spec.loader
            sys.modules[folder.name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        return folder.name
