"""Lists the files that a user's code reads, so that a later command can tell if any has changed."""

import os
import sys
from pathlib import Path

_NOT_DATA = ("/proc/", "/sys/", "/dev/")
_MOST = 20_000


class FilesRead:
    """Listens from its creation on. It misses what C libraries and child processes open."""

    def __init__(self) -> None:
        self._opened: set[str] = set()
        sys.addaudithook(self._on_event)

    def paths(self) -> list[str]:
        modules = (
            getattr(each, "__dict__", {}).get("__file__") for each in [*sys.modules.values()]
        )
        named = {*self._opened, *(each for each in modules if isinstance(each, str))}
        return sorted(p for p in named if not (p.startswith(_NOT_DATA) or "__pycache__" in p))

    def _on_event(self, event: str, details: tuple[object, ...]) -> None:
        is_wanted = event in ("open", "os.listdir", "os.scandir") and len(self._opened) < _MOST
        if is_wanted and isinstance(path := details[0], str | bytes | os.PathLike):
            self._opened.add(str(Path(os.fsdecode(path)).absolute()))
