"""Shows that a cached folder is still as it was built, so that its damage is never JAX's fault."""

import json
import logging
import os
import shutil
from pathlib import Path

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import scratch_folder

log = logging.getLogger(__name__)

SEAL_FILE = ".seal.json"


def seal(folder: Path) -> None:
    """Note each file that the folder has now. Others may be added later, such as bytecode."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    listed = {str(path.relative_to(folder)): _mark(str(path)) for path in paths}
    (folder / SEAL_FILE).write_text(json.dumps(listed))


def is_intact(folder: Path) -> bool:
    """Return whether each file that the folder had when it was sealed is unchanged."""
    try:
        listed = json.loads((folder / SEAL_FILE).read_bytes())
        return all(_mark(f"{folder}/{name}") == mark for name, mark in listed.items())
    except (OSError, ValueError):
        return False


def remove_if_damaged(folder: Path) -> bool:
    """Remove a damaged folder, so that the caller builds it anew. Return whether it was damaged."""
    if not folder.exists() or is_intact(folder):
        return False
    log.warning("%s is damaged, and is built anew.", folder)
    with scratch_folder(folder) as trash:
        shutil.move(folder, trash)
    return True


def require_intact(*folders: Path) -> None:
    """Raise if any of these folders has been damaged since it was sealed."""
    for folder in folders:
        if not is_intact(folder):
            raise JaxwatchError(
                f"{folder} was damaged or deleted during this run. Nothing stored is lost. "
                "Run the same command again, which repairs it."
            )


def _mark(path: str) -> list[int]:
    status = os.lstat(path)
    return [status.st_size, int(status.st_mtime)]  # Archives keep only whole seconds.
