"""Python 3.12, and uv to make environments with it."""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import uv

from jaxwatch.builds import index
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir

PYTHON_VERSION = "3.12"  # No other version runs every tracked release.

_PRINT_BASE_IF_RIGHT = (
    "import os, sys; print(os.path.realpath(sys._base_executable));"
    f"sys.exit('%d.%d' % sys.version_info[:2] != '{PYTHON_VERSION}')"
)


@functools.cache
def find_python() -> str:
    if chosen := os.environ.get("JAXWATCH_PYTHON"):
        if found := _base_if_right(chosen):
            return found
        raise JaxwatchError(
            f"JAXWATCH_PYTHON={chosen} is not a working Python {PYTHON_VERSION}. "
            "Correct or unset it."
        )
    for candidate in _candidates():
        if found := _base_if_right(candidate):
            return found
    raise JaxwatchError(
        f"Python {PYTHON_VERSION} was not found on PATH, in pyenv or by uv. Install it (for "
        f"example with 'uv python install {PYTHON_VERSION}'), or set JAXWATCH_PYTHON to its path."
    )


def run_uv(*args: str | Path, stdin: str = "") -> str:
    env = {**os.environ, "UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
    # Its own cache, so that `jaxwatch clean` frees the files that environments are linked to.
    env.setdefault("UV_CACHE_DIR", str(cache_dir() / "uv"))
    for forced_by_user in ("UV_EXCLUDE_NEWER", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_INDEX_URL"):
        env.pop(forced_by_user, None)
    if url := index.configured_url():
        env["UV_DEFAULT_INDEX"] = url
    if bundle := index.certificate_bundle():
        env.setdefault("SSL_CERT_FILE", bundle)
    done = subprocess.run(
        [uv.find_uv_bin(), "--quiet", *args], input=stdin, env=env, capture_output=True, text=True
    )
    if done.returncode == 0:
        return done.stdout
    index.list_files("jaxlib")  # Raises if the index is at fault, so that no commit is blamed.
    reason = index.hide_passwords(" ".join(done.stderr.split()))
    # uv takes a refused package for a missing one, and tells them apart only in a hint.
    if re.search(r"\b(401 Unauthorized|403 Forbidden)\b", reason):
        raise index.PackageRefused(reason)
    if "No solution found" in reason or "Failed to build" in reason:
        raise BrokenRevision(f"its packages cannot be installed: {reason}")
    raise JaxwatchError(f"uv could not install packages: {reason}")


def _candidates() -> Iterator[str]:
    yield from (sys.executable, f"python{PYTHON_VERSION}", "python3", "python")
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from map(str, sorted(pyenv.glob(f"versions/{PYTHON_VERSION}*/bin/python")))
    search = [uv.find_uv_bin(), "python", "find", "--system", PYTHON_VERSION]
    yield subprocess.run(search, capture_output=True, text=True).stdout.strip()


def _base_if_right(candidate: str) -> str | None:
    # It is run, because a pyenv shim can exist and still fail.
    try:
        done = subprocess.run(
            [candidate, "-I", "-c", _PRINT_BASE_IF_RIGHT], capture_output=True, text=True
        )
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None
