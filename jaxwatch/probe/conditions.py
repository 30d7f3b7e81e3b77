"""The conditions under which all of one command's measuring processes run."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# Two sides of a comparison are in memory at once.
DEFAULT_SHARE_OF_MEMORY = 0.4
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


@dataclass(frozen=True)
class Conditions:
    """What the user's options and `JAXWATCH_*` settings ask of every run."""

    memory_limit: int  # In bytes, for one process.
    allowed: tuple[str, ...] = ()  # Folders that a run may really change.
    sandbox: str = ""  # The protection to use, in place of the strongest that works.
    cache: str = ""  # jaxwatch's own, in which a run may leave bytecode.

    @classmethod
    def chosen(
        cls, memory: str | None = None, allowed: tuple[str, ...] = (), cache: str = ""
    ) -> Self:
        """Combine a command's options with the settings. Raises ValueError for a faulty one."""
        memory = memory or os.environ.get("JAXWATCH_MEMORY_LIMIT")
        listed = filter(None, os.environ.get("JAXWATCH_ALLOW_WRITE", "").split(os.pathsep))
        return cls(
            _parse_bytes(memory) if memory else _share_of_memory(),
            tuple(map(_existing_folder, (*allowed, *listed))),
            os.environ.get("JAXWATCH_SANDBOX", ""),
            cache,
        )


def _parse_bytes(text: str) -> int:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", text.lower())
    if not found or not float(found[1]):
        raise ValueError(
            f"The memory limit '{text}' is not an amount of memory, such as 500MB or 4GB."
        )
    unit = 1024 ** (list(_UNITS).index(found[2]) + 1) if found[3] else _UNITS[found[2]]
    return int(float(found[1]) * unit)


def _share_of_memory() -> int:
    import psutil  # Only here, because the measuring side may lack it.

    return int(psutil.virtual_memory().total * DEFAULT_SHARE_OF_MEMORY)


def _existing_folder(name: str) -> str:
    if not (folder := Path(name).expanduser().resolve()).is_dir():
        raise ValueError(f"Writes cannot be allowed in {name}, which is not a folder. Make it one.")
    return str(folder)
