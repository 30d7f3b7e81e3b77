"""Runs uv on the user's package indexes, and tells whose fault its failure is."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
import uv

from jaxwatch.builds.packages import index, index_settings
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir

_REFUSAL = re.compile(r"\b(401 Unauthorized|403 Forbidden)\b")


def run_uv(
    *args: str | Path,
    stdin: str = "",
    declared: Sequence[index_settings.Index] = (),
    only_index: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Return what uv prints. It asks the user's indexes and the `declared` ones, or `only_index`.

    Raises BrokenRevision only where a working index lacks what was asked for.
    """
    env = index_settings.variables_for_uv()
    env |= {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", **(variables or {})}
    # Its own cache, so that `jaxwatch clean` frees the files that environments are linked to.
    env.setdefault("UV_CACHE_DIR", str(cache_dir() / "uv"))
    settings = index_settings.settings_for_uv(declared, only_index)
    done = _run(args, stdin, settings, env)
    if done.returncode == 0:
        return done.stdout
    if not (jaxlibs := index.list_files("jaxlib")):
        raise index.IndexUnreachable("it lists no jaxlib, and may be asking for a login")
    reason = index_settings.hide_passwords(" ".join(done.stderr.split()))
    if "No solution found" in reason and "index-strategy" in settings:
        # Where it merges indexes as pip does, uv says nothing of one that refused.
        strict = _run(args, stdin, settings | {"index-strategy": "first-index"}, env)
        hints = index_settings.hide_passwords(" ".join(strict.stderr.split()))
        reason = hints if _REFUSAL.search(hints) or "No solution found" not in hints else reason
    # uv takes a refused package for a missing one, and tells them apart only in a hint.
    if _REFUSAL.search(reason):
        raise index.PackageRefused(reason)
    is_by_date = any(str(arg).startswith("--exclude-newer") for arg in args)
    if is_by_date and not any(file.uploaded for file in jaxlibs):
        raise index.NoUploadTimes
    if "No solution found" in reason or "Failed to build" in reason:
        raise BrokenRevision(f"its packages cannot be installed: {reason}")
    raise JaxwatchError(f"uv could not install packages: {reason}")


def _run(
    args: Sequence[str | Path], stdin: str, settings: Mapping[str, Any], env: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile(suffix=".toml") as file:
        file.write(tomli_w.dumps(settings).encode())
        file.flush()
        command = [uv.find_uv_bin(), "--quiet", "--config-file", file.name, *args]
        return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)
