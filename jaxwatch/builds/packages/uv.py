"""Runs uv on the user's package indexes, and tells whose fault its failure is."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import uv

from jaxwatch.builds.packages import index, index_settings
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir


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
