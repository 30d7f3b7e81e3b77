"""Hands out the folders in which a script's traced runs save their programs."""

import shutil
import tempfile
from pathlib import Path

# One may take gigabytes. The first two are those of the question's own sides, and always stay.
_MOST_KEPT, _ALWAYS_KEPT = 8, 2


class Recordings:
    """The folders of one command."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="jaxwatch-recordings-")
        self._folders: list[Path] = []

    def new_folder(self, parent: Path | None) -> str:
        """Make one in place of the oldest. Without a `parent` it lasts only until `close`."""
        self._folders.append(Path(tempfile.mkdtemp(dir=parent or self._scratch.name)))
        if len(self._folders) > _MOST_KEPT:
            shutil.rmtree(self._folders.pop(_ALWAYS_KEPT), ignore_errors=True)
        return str(self._folders[-1])

    def close(self) -> None:
        self._scratch.cleanup()
