"""How a fresh process finds a case."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPLAYED = "JAXWATCH_REPLAYED"  # The variable that names a folder of programs to replay.
OTHER_SCAN = "JAXWATCH_OTHER_SCAN"  # And the one that names a scan to use in place of JAX's.
TRACE_FILE = "trace.json.gz"  # XLA's profile, in a case's `saved_in`.


@dataclass(frozen=True)
class CaseRef:
    path: str  # A suite's folder, a case file, a script or a notebook.
    owner: str = ""  # A class in that suite, such as "polyval.Polyval".
    params: Sequence[Any] = ()
    artifact: str = ""  # An exported program, to run in place of the case's function.
    # Of a script: where it runs, its arguments, and for a notebook a file with its cells in Python.
    folder: str = ""
    arguments: Sequence[str] = ()
    cells: str = ""
    # The programs whose inputs are kept, and where.
    programs: Sequence[str] = ()
    saved_in: str = ""
    text: str = ""  # Code that runs in place of the file's own, as `shrink` tries it.

    @property
    def is_script(self) -> bool:
        return bool(self.folder)

    @classmethod
    def in_suite(cls, folder: Path, owner: str, params: Sequence[Any], case_file: str) -> "CaseRef":
        if case_file:
            return cls(str((folder / case_file).resolve()), "", params)
        return cls(str(folder), owner, params)

    @classmethod
    def of_family(cls, family: Any, params: Sequence[Any]) -> "CaseRef":
        package, _, module = family.__module__.partition(".")
        folder = Path(sys.modules[package].__path__[0])
        owner = f"{module}.{family.__name__}"
        return cls.in_suite(folder, owner, params, getattr(family, "case_file", ""))
