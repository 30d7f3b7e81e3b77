"""Libraries beside JAX, each at a version that fits it. They never move jax, jaxlib or numpy.

A library's stated bounds on jax are seldom right, so the choice goes by date: the newest version
from the time when that JAX was current. It is kept only if it imports.
"""

import dataclasses
import json
import logging
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from jaxwatch.builds.cache import seals, trees, venvs
from jaxwatch.builds.libraries.requirements import code_in, folder_in
from jaxwatch.builds.packages.index import NoUploadTimes
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import cache_dir, new_folder, short_digest
from jaxwatch.probe.process import Interpreter

log = logging.getLogger(__name__)

_VERSIONS_FILE = "versions.json"


def add(
    interpreter: Interpreter,
    requirements: Sequence[str],
    fixed: dict[str, str],
    superseded: datetime | None,
    python: str,
) -> tuple[Interpreter, dict[str, str]]:
    """An interpreter with these libraries too, and the versions that were chosen.

    `superseded` is when the next jaxlib came out.
    """
    edits = [code_in(folder) for folder in map(folder_in, requirements) if folder]
    key = short_digest(requirements, sorted(fixed.items()), superseded, edits, python)
    folder = cache_dir() / "libraries" / key
    fresh = ["--no-cache"] * seals.remove_if_damaged(folder)
    failure: Exception | None = None
    for cut_off in dict.fromkeys([superseded, None]):
        try:
            if not folder.exists():
                with new_folder(folder) as draft:
                    _fill(draft, interpreter, requirements, fixed, cut_off, fresh)
                    trees.compile_folder(draft, python=python)
                    _vouch_for(draft, interpreter, requirements)
        except NoUploadTimes as error:
            log.warning("%s Going on with the newest %s.", error, ", ".join(requirements))
        except BrokenRevision as error:
            failure = error
        else:
            return _with_path(interpreter, folder), json.loads(
                (folder / _VERSIONS_FILE).read_text()
            )
    raise BrokenRevision(f"no {', '.join(requirements)} fits jax {fixed['jax']}: {failure}")


def _fill(
    folder: Path,
    interpreter: Interpreter,
    requirements: Sequence[str],
    fixed: dict[str, str],
    cut_off: datetime | None,
    options: list[str],
) -> None:
    log.info("Installing %s for jax %s", ", ".join(requirements), fixed["jax"])
    python = ("--python", interpreter.executable)
    resolved = run_uv(
        *("pip", "compile", "-", "--no-header", "--no-annotate", *python),
        *([f"--exclude-newer={cut_off.isoformat()}"] if cut_off else []),
        *(f"--no-emit-package={name}" for name in fixed),
        stdin="\n".join([*requirements, *(f"{name}=={v}" for name, v in fixed.items())]),
    )
    # uv would reuse its last build of a local folder, although the code there has changed.
    local = [f"--refresh-package={name}" for name in re.findall(r"(?m)^(\S+) @ file:", resolved)]
    install = ("pip", "install", "--no-deps", "--target", folder)
    run_uv(*install, *python, *local, *options, "-r", "-", stdin=resolved)
    # Some libraries ask for jax's metadata, which a bare source tree lacks.
    metadata = folder / f"jax-{fixed['jax']}.dist-info/METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: jax\nVersion: {fixed['jax']}\n")


def _vouch_for(folder: Path, interpreter: Interpreter, requirements: Sequence[str]) -> None:
    """Imports the libraries, and notes their versions."""
    named = [re.split(r"[^\w.-]", text)[0] for text in requirements]
    # One from a folder goes by its own name, which only installing it has shown.
    named += [path.parent.name.partition("-")[0] for path in folder.glob("*/direct_url.json")]
    trial = ("-m", "jaxwatch.probe.import_libraries", str(folder), *named)
    (folder / _VERSIONS_FILE).write_text(venvs.run_trial(_with_path(interpreter, folder), *trial))
    seals.seal(folder)


def _with_path(interpreter: Interpreter, folder: Path) -> Interpreter:
    return dataclasses.replace(interpreter, paths=(*interpreter.paths, str(folder)))
