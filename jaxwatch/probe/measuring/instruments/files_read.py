"""Lists the files that a user's code reads, so that a later command can tell if any has changed."""

import builtins
import io
import os
import sys
from typing import Any

_NOT_DATA = ("/proc/", "/sys/", "/dev/")
_MOST = 20_000


class FilesRead:
    """Listens from its creation on. It misses what C libraries and child processes open.

    What lies in the `scratch` folders is gone after the run, and so is no input.
    """

    def __init__(self, *scratch: str) -> None:
        self._not_data = (*_NOT_DATA, *(f"{folder}/" for folder in scratch))
        self._opened: set[str] = set()
        own = io.open

        def noting(file: Any, *arguments: Any, **options: Any) -> Any:
            if isinstance(file, str | bytes | os.PathLike) and len(self._opened) < _MOST:
                self._opened.add(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100
            return own(file, *arguments, **options)

        # An audit hook would see more, and slow every function that looks at a stack frame.
        # Like the original, it must stay unbound where a class holds it.
        vars(builtins)["open"] = vars(io)["open"] = staticmethod(noting)

    def paths(self) -> list[str]:
        modules = (
            getattr(each, "__dict__", {}).get("__file__") for each in [*sys.modules.values()]
        )
        named = {*self._opened, *(each for each in modules if isinstance(each, str))}
        return sorted(p for p in named if not (p.startswith(self._not_data) or "__pycache__" in p))
