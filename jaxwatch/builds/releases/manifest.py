"""Reads and writes the two committed tables: jax's releases, and the jaxlibs with their pins."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self, TypeVar

from packaging.version import Version

from jaxwatch.builds.packages.pythons import PYTHON_VERSION
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole

RELEASES_FILE = "releases.tsv"
JAXLIBS_FILE = "jaxlibs.tsv"
DEPENDENCIES = ("numpy", "scipy", "ml-dtypes", "opt-einsum")
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


@dataclass(frozen=True)
class Release:
    """A release of jax, with the checksum of its source archive and the release that it follows."""

    version: Version
    sha256: str
    date: datetime
    parent: Version | None

    @property
    def tag(self) -> str:
        return f"jax-v{self.version}"

    @classmethod
    def from_row(cls, row: dict[str, str]) -> Self:
        parent = None if row["parent"] == "-" else Version(row["parent"])
        if len(bytes.fromhex(row["sha256"])) != 32:
            raise ValueError("the checksum is not a SHA-256")
        date = datetime.fromisoformat(row["date"])
        return cls(Version(row["version"]), row["sha256"], date, parent)

    def to_row(self) -> dict[str, str]:
        return {
            "version": str(self.version),
            "sha256": self.sha256,
            "date": self.date.strftime(_TIME_FORMAT),
            "parent": str(self.parent or "-"),
        }


@dataclass(frozen=True)
class Jaxlib:
    """A published jaxlib, with the versions of its dependencies that it always runs on."""

    version: Version
    date: datetime
    yanked: bool
    dependencies: dict[str, str]
    python: str = PYTHON_VERSION  # Or else the oldest later one that it has wheels for.

    @property
    def pins(self) -> dict[str, str]:
        return {"jaxlib": str(self.version), **self.dependencies}

    @classmethod
    def from_row(cls, row: dict[str, str]) -> Self:
        dependencies = {name: str(Version(row[name])) for name in DEPENDENCIES}
        date = datetime.fromisoformat(row["date"])
        python = row.get("python") or PYTHON_VERSION
        return cls(Version(row["version"]), date, row["yanked"] == "yes", dependencies, python)

    def to_row(self) -> dict[str, str]:
        return {
            "version": str(self.version),
            "date": self.date.strftime(_TIME_FORMAT),
            "yanked": "yes" if self.yanked else "no",
            **self.dependencies,
            "python": self.python,
        }


_Row = TypeVar("_Row")


def read_table(path: Path, parse: Callable[[dict[str, str]], _Row]) -> list[_Row]:
    """Return the rows of a table, each parsed. A missing file has none."""
    if not path.exists():
        return []
    reader = csv.DictReader(path.read_text("utf-8-sig", "replace").splitlines(), delimiter="\t")
    try:
        return [
            parse({key.strip(): value.strip() for key, value in row.items() if key})
            for row in reader
            if any(value and value.strip() for key, value in row.items() if key)
        ]
    except (KeyError, ValueError, AttributeError) as error:
        raise JaxwatchError(
            f"Line {reader.line_num} of {path} is damaged ({error!r}). "
            "Restore the file from git, or delete it if it lies in the cache."
        ) from None


def write_table(path: Path, entries: Sequence[Release] | Sequence[Jaxlib]) -> None:
    rows = [entry.to_row() for entry in entries]
    lines: list[Iterable[str]] = [rows[0].keys(), *(row.values() for row in rows)]
    write_whole(path, "".join("\t".join(line) + "\n" for line in lines))


def place_release(
    known: Sequence[Release], version: Version, sha256: str, date: datetime
) -> Release:
    """Return a new release, which follows the highest lower version published before it.

    So a back-port starts a side branch, and a later upload never moves an earlier one.
    """
    lower = [r.version for r in known if r.version < version and r.date <= date]
    return Release(version, sha256, date, max(lower, default=None))
