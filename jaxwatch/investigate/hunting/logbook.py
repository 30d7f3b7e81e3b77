"""Remembers on disk what a hunt has measured, so that the same command goes on from there."""

from collections.abc import Mapping
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from jaxwatch.builds.environments import Builds
from jaxwatch.files import cache_dir, short_digest
from jaxwatch.model import Build
from jaxwatch.store import line_files

_Entry = TypeVar("_Entry")


class Logbook(Generic[_Entry]):
    """A dictionary whose entries are appended to a file as they come."""

    def __init__(self, path: Path, line: TypeAdapter[tuple[str, _Entry]]) -> None:
        self._path, self._line = path, line
        self.entries = dict(line_files.read(path, line))

    def add(self, entries: Mapping[str, _Entry]) -> None:
        line_files.append(self._path, self._line, entries.items())
        self.entries |= entries


def folder_for(builds: Builds, base: Build, head: Build, hardware: str) -> Path:
    """Return the folder for a hunt's logbooks. An edit of a working tree gives another one."""
    ends = short_digest(identity_of(builds, base), identity_of(builds, head), hardware)
    return cache_dir() / "hunts" / ends


def identity_of(builds: Builds, build: Build) -> str:
    """Return a digest of all in a build that a measurement depends on."""
    interpreter = builds.install(build).interpreter
    conditions = interpreter.conditions
    code = interpreter.executable, interpreter.paths[0], sorted(build.packages.items())
    return short_digest(code, sorted(build.settings), conditions.backend, conditions.inherited)
