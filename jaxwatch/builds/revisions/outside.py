"""Finds a JAX that is in no history: a user's environment, or a clone's working tree."""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds.packages.index_settings import path_of
from jaxwatch.builds.releases import pairing
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir, short_digest
from jaxwatch.model import Line, Outside, Revision, library_in

INSTALLED = "installed"
OLDEST_PYTHON = Version("3.10")
_ASK_SECONDS = 60
# It imports neither, and runs on any Python.
_DESCRIBE = """
import json, sys
found = {"python": "%d.%d" % sys.version_info[:2]}
if sys.version_info >= (3, 10):
    import importlib.metadata, importlib.util, runpy
    every = [each for each in importlib.metadata.distributions() if "Name" in each.metadata][::-1]
    found["distributions"] = {each.metadata["Name"]: each.version for each in every}
    found["places"] = {each.metadata["Name"]: each.read_text("direct_url.json") for each in every}
    for name in ("jax", "jaxlib"):
        spec = importlib.util.find_spec(name)
        found[name] = spec and spec.origin and spec.submodule_search_locations[0]
    if found["jax"]:
        found["version"] = runpy.run_path(found["jax"] + "/version.py")["__version__"]
print(json.dumps(found))
"""


@dataclass(frozen=True)
class Installation:
    """What a user's Python has installed."""

    python: str
    jax: Path
    jaxlib: Path
    version: Version
    distributions: dict[str, str]  # The version of each, by its name.
    places: dict[str, str]  # The address of each that came from a folder or a repository.


def find(name: str, folder: Path) -> Revision | None:
    """Return the environment or working tree that a name stands for, or None if it is neither.

    A relative path starts in the folder.
    """
    if name == INSTALLED:
        return _environment(name, _active_python())
    path = Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111
    if clone_around(path) == path:
        return _working_tree(name, path)
    if (path / "bin/python").is_file():
        return _environment(name, path / "bin/python")
    if path.is_file() and path.name.startswith("python"):
        return _environment(name, path)
    if name.startswith(("/", "./", "../", "~/")) or name in (".", ".."):
        raise JaxwatchError(
            f"{name} is no environment, Python or clone of JAX. Name a folder that has bin/python, "
            "or a clone's top folder."
        )
    return None


def clone_around(folder: Path) -> Path | None:
    """Return the top of the clone of JAX that a folder lies in."""
    tops = (each for each in (folder, *folder.parents) if (each / ".git").exists())
    return top if (top := next(tops, None)) and (top / "jax/version.py").is_file() else None


@functools.cache
def installation(python: str) -> Installation:
    """Ask a user's Python what it has installed."""
    try:
        done = subprocess.run(
            [python, "-B", "-c", _DESCRIBE],
            cwd=Path(__file__).parent,  # Anywhere but in a clone of JAX.
            capture_output=True,
            text=True,
            timeout=_ASK_SECONDS,
        )
        found = json.loads(done.stdout.strip().rpartition("\n")[2])
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise JaxwatchError(f"{python} is not a Python that runs. Name another.") from None
    if Version(found["python"]) < OLDEST_PYTHON:
        raise JaxwatchError(
            f"{python} is Python {found['python']}. It takes {OLDEST_PYTHON} or later."
        )
    if not (found["jax"] and found["jaxlib"]):
        raise JaxwatchError(
            f"{python} lacks jax or jaxlib. Activate your own environment, or name its path."
        )
    folders = Path(found["jax"]), Path(found["jaxlib"])
    versions = {library_in(name): version for name, version in found["distributions"].items()}
    places = {library_in(k): place for k, v in found["places"].items() if (place := _address(v))}
    return Installation(found["python"], *folders, Version(found["version"]), versions, places)


def python_variables(python: str) -> dict[str, str]:
    """Return the variables with which a user's Python sees its packages and writes none of them."""
    bytecode = cache_dir() / "bytecode" / short_digest(python)
    return {"PYTHONNOUSERSITE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}


@functools.cache
def code_digest(package: Path) -> str:
    """Return a digest of a package's code, since two builds of one version can differ."""
    whole = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.suffix in (".py", ".so", ".dylib") and path != package / "version.py":
            with path.open("rb") as stream:
                whole.update(hashlib.file_digest(stream, "sha256").digest())
    return whole.hexdigest()


def _address(direct_url: str | None) -> str | None:
    """Return where pip would get a package again. conda notes folders that only its builder had."""
    noted = json.loads(direct_url or "{}")
    if vcs := noted.get("vcs_info"):
        return f"{vcs['vcs']}+{noted['url']}@{vcs['commit_id']}"
    return noted["url"] if "dir_info" in noted and path_of(noted["url"]).is_dir() else None


def _environment(name: str, python: Path) -> Revision:
    version = installation(str(python)).version
    return Revision(Line.OUTSIDE, str(python), outside=Outside("environment", name, version))


def _working_tree(name: str, path: Path) -> Revision:
    version = pairing.bounds_in(path / "jax").unreleased_version
    return Revision(Line.OUTSIDE, str(path), outside=Outside("working tree", name, version))


def _active_python() -> Path:
    if python := next(_users_pythons(), None):
        return python
    raise JaxwatchError("No environment but jaxwatch's own is active. Name the path of yours.")


def _users_pythons() -> Iterator[Path]:
    """Yield the Pythons that `installed` may mean, the likeliest first.

    jaxwatch's environment counts only where it was installed into one of the user's.
    """
    ours = Path(sys.prefix).resolve()
    is_for_us_alone = ours == Path(__file__).resolve().parents[3] / ".venv"
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if (prefix := os.environ.get(variable)) and not (
            is_for_us_alone and Path(prefix).resolve() == ours
        ):
            yield Path(prefix, "bin/python")
    for folder in os.get_exec_path():
        # pipx and uvx put theirs on the path without activating it.
        if sys.prefix == sys.base_prefix or Path(folder).resolve() != ours / "bin":
            found = shutil.which("python", path=folder) or shutil.which("python3", path=folder)
            yield from [Path(found).absolute()] if found else []
