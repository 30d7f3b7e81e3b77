"""Finds the Pythons that builds run on."""

import functools
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import uv

from jaxwatch.errors import JaxwatchError

PYTHON_VERSION = "3.12"  # The usual one. No other runs every tracked release.

_PRINT_BASE_IF_RIGHT = (
    "import os, sys; print(os.path.realpath(sys._base_executable));"
    "sys.exit('%d.%d' % sys.version_info[:2] != sys.argv[1])"
)


class NoPython(JaxwatchError):
    pass


@functools.cache
def find_python(version: str = PYTHON_VERSION) -> str:
    """Return the path of a Python of this version. If there is none, uv is asked to get it."""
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
