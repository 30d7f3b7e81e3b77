"""How a fresh process finds a case."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class CaseRef:
    path: str  # A suite's folder, or a case file.
    owner: str = ""  # A class in that suite, such as "polyval.Polyval".
    params: Sequence[Any] = ()
    artifact: str = ""  # An exported program, to run in place of the case's function.

    @classmethod
    def in_suite(cls, folder: Path, owner: str, params: Sequence[Any], case_file: str) -> Self:
        if case_file:
            return cls(str((folder / case_file).resolve()), "", params)
        return cls(str(folder), owner, params)

    @classmethod
    def of_family(cls, family: Any, params: Sequence[Any]) -> Self:
        package, _, module = family.__module__.partition(".")
        folder = Path(sys.modules[package].__path__[0])
        owner = f"{module}.{family.__name__}"
        return cls.in_suite(folder, owner, params, getattr(family, "case_file", ""))
