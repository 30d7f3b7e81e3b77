"""Sees to it that a library in a folder on this machine is installed as it is now."""

import contextlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jaxwatch.builds.libraries.declarations import Declaration
from jaxwatch.files import short_digest

# An edit there needs no new wheel, and a back end could take such a folder for a package.
NOT_THE_LIBRARYS = (".asv", ".github", "asv.conf.json", "cases", "results", "jaxwatch-results")
_MADE_BY_TOOLS = re.compile(
    r"\.(git|hg|\w+_cache|hypothesis|tox|nox|jaxwatch-build-\w+)|__pycache__|.*\.egg-info"
)
_LARGEST_READ_BYTES = 2**20


def digest_of_code(folder: Path) -> str:
    """Return a digest of the library's Python code, which is part of its benchmarks' versions."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.py")}
    own = {
        n: p for n, p in paths.items() if not re.match(r"\.|(build|cases|venv)/", n) and p.is_file()
    }
    own |= {path.name: path for path in folder.glob("pyproject.toml")}
    return short_digest(sorted((name, path.read_bytes()) for name, path in own.items()))


def with_local_dependencies(libraries: Iterable[Path]) -> list[Path]:
    """Return these folders or wheels, and those that their [tool.uv.sources] lead to."""
    found: set[Path] = set()
    waiting = list(libraries)
    while waiting:
        if (library := waiting.pop()) not in found:
            found.add(library)
            waiting += Declaration.of(library / "pyproject.toml").paths
    return sorted(found)


def digest_of_all_files(libraries: Iterable[Path]) -> str:
    """Return a digest of all that could be installed from these folders or wheels, data too."""
    paths = sorted(path for library in libraries for path in _files_of(library))
    return short_digest([(path, _mark(path)) for path in paths])


@contextlib.contextmanager
def fresh_build(libraries: Sequence[Path]) -> Iterator[dict[str, str]]:
    """Yield the variables with which setuptools builds each library in a new, passing folder.

    In its usual build/, a file lives on after it was renamed or deleted, and is installed. The
    .egg-info that a build leaves among the user's files is removed too.
    """

    def metadata() -> set[Path]:
        places = (folder for each in libraries for folder in (each, *each.glob("*/")))
        return {path for folder in places for path in folder.glob("*.egg-info")}

    before = metadata()
    name = f".jaxwatch-build-{uuid.uuid4().hex}"
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as settings:
        print(f"[build]\nbuild_base = {name}", file=settings, flush=True)
        try:
            yield {"DIST_EXTRA_CONFIG": settings.name}
        finally:
            for left in (*(library / name for library in libraries), *(metadata() - before)):
                shutil.rmtree(left, ignore_errors=True)


def _files_of(library: Path) -> Iterator[Path]:
    if library.is_file():
        yield library
    seen = set()  # Links can go round in a circle.
    for parent, subfolders, names in os.walk(library, followlinks=True):
        if "pyvenv.cfg" in names or "conda-meta" in subfolders or Path(parent).resolve() in seen:
            subfolders.clear()
            continue
        seen.add(Path(parent).resolve())
        left_out = (*NOT_THE_LIBRARYS, "build", "dist") if Path(parent) == library else ()
        subfolders[:] = sorted(
            name for name in subfolders if not (name in left_out or _MADE_BY_TOOLS.fullmatch(name))
        )
        yield from filter(Path.is_file, (Path(parent, n) for n in names if n not in left_out))


def _mark(path: Path) -> object:
    """Return what changes when this file does.

    A small file goes by its content, since a build may write it anew, as with _version.py.
    """
    status = path.stat()
    if status.st_size <= _LARGEST_READ_BYTES and os.access(path, os.R_OK):
        return short_digest(path.read_bytes())
    return status.st_size, status.st_mtime_ns
