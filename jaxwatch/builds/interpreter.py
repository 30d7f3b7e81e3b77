"""The Pythons that builds run on, and uv to make environments with them."""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import uv

from jaxwatch.builds import index, index_settings
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir

PYTHON_VERSION = "3.12"  # The usual one. No other runs every tracked release.

_PRINT_BASE_IF_RIGHT = (
    "import os, sys; print(os.path.realpath(sys._base_executable));"
    "sys.exit('%d.%d' % sys.version_info[:2] != sys.argv[1])"
)


class NoPython(JaxwatchError):
    pass


@functools.cache
def find_python(version: str = PYTHON_VERSION) -> str:
    if version == PYTHON_VERSION and (chosen := os.environ.get("JAXWATCH_PYTHON")):
        if found := _base_if_right(chosen, version):
            return found
        raise JaxwatchError(
            f"JAXWATCH_PYTHON={chosen} is not a working Python {version}. Correct or unset it."
        )
    for candidate in _candidates(version):
        if found := _base_if_right(candidate, version):
            return found
    raise NoPython(
        f"Python {version} was not found on PATH or in pyenv, and uv could not get it. Install it "
        f"with 'uv python install {version}' or your system's packages."
    )


def run_uv(
    *args: str | Path,
    stdin: str = "",
    only_index: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Its output. Raises BrokenRevision only where a working index lacks what was asked for."""
    env = index_settings.variables_for_uv([only_index] if only_index else index_settings.urls())
    env |= {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", **(variables or {})}
    # Its own cache, so that `jaxwatch clean` frees the files that environments are linked to.
    env.setdefault("UV_CACHE_DIR", str(cache_dir() / "uv"))
    command = [uv.find_uv_bin(), "--quiet", "--no-config", *args]
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)
    if done.returncode == 0:
        return done.stdout
    if not (jaxlibs := index.list_files("jaxlib")):
        raise index.IndexUnreachable("it lists no jaxlib, and may be asking for a login")
    reason = index_settings.hide_passwords(" ".join(done.stderr.split()))
    # uv takes a refused package for a missing one, and tells them apart only in a hint.
    if re.search(r"\b(401 Unauthorized|403 Forbidden)\b", reason):
        raise index.PackageRefused(reason)
    is_by_date = any(str(arg).startswith("--exclude-newer") for arg in args)
    if is_by_date and not any(file.uploaded for file in jaxlibs):
        raise index.NoUploadTimes
    if "No solution found" in reason or "Failed to build" in reason:
        raise BrokenRevision(f"its packages cannot be installed: {reason}")
    raise JaxwatchError(f"uv could not install packages: {reason}")


def _candidates(version: str) -> Iterator[str]:
    yield from (sys.executable, f"python{version}", "python3", "python")
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from map(str, sorted(pyenv.glob(f"versions/{version}*/bin/python")))
    python = [uv.find_uv_bin(), "python"]
    search = functools.partial(subprocess.run, capture_output=True, text=True)
    yield search([*python, "find", "--system", version]).stdout.strip()
    search([*python, "install", "--no-bin", version])
    yield search([*python, "find", "--system", version]).stdout.strip()


def _base_if_right(candidate: str, version: str) -> str | None:
    # It is run, because a pyenv shim can exist and still fail.
    try:
        done = subprocess.run(
            [candidate, "-I", "-c", _PRINT_BASE_IF_RIGHT, version], capture_output=True, text=True
        )
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None
