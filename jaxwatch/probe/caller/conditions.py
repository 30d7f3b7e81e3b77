"""The conditions under which all of one command's measuring processes run."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import psutil

from jaxwatch.probe.variables import BACKEND, JAX_PREFIXES, asked_backend

BACKENDS = ("cpu", "cuda", "tpu")
# Two sides of a comparison are in memory at once.
DEFAULT_SHARE_OF_MEMORY = 0.4
# These change neither what is computed nor where, or would spoil the measuring.
_NOT_INHERITED = re.compile(r"_CACHE|_DUMP|_LOG|^JAX_PLATFORM|_PREALLOCATE$|^TF_(?!XLA)")
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


@dataclass(frozen=True)
class Conditions:
    """What the user's options and `JAXWATCH_*` settings ask of every run."""

    memory_limit: int  # In bytes, for one process.
    backend: str = "cpu"
    allowed: tuple[str, ...] = ()  # Folders that a run may really change.
    sandbox: str = ""  # The protection to use, in place of the strongest that works.
    cache: str = ""  # jaxwatch's own, in which a run may leave bytecode.
    inherited: tuple[tuple[str, str], ...] = ()  # JAX's and XLA's settings from the user's shell.

    def with_the_shells_settings(self) -> Self:
        """The conditions for a user's own program, which must compute what it does for them.

        Raises ValueError where the shell asks for a device that these conditions rule out.
        """
        platform = os.environ.get("JAX_PLATFORMS") or os.environ.get("JAX_PLATFORM_NAME") or ""
        first = platform.partition(",")[0].strip().lower()
        backend = {"gpu": "cuda", "": self.backend}.get(first, first)
        if backend not in BACKENDS or (os.environ.get(BACKEND) and backend != self.backend):
            raise ValueError(
                f"Your shell sets JAX's platform to {platform}, and jaxwatch would measure on "
                f"{self.backend}. Unset JAX_PLATFORMS, or have JAXWATCH_BACKEND agree with it."
            )
        own = (item for item in os.environ.items() if item[0].startswith(JAX_PREFIXES))
        inherited = sorted(item for item in own if not _NOT_INHERITED.search(item[0]))
        return replace(self, backend=backend, inherited=tuple(inherited))

    @classmethod
    def chosen(
        cls, memory: str | None = None, allowed: tuple[str, ...] = (), cache: str = ""
    ) -> Self:
        """Combine a command's options with the settings. Raises ValueError for a faulty one."""
        memory = memory or os.environ.get("JAXWATCH_MEMORY_LIMIT")
        listed = filter(None, os.environ.get("JAXWATCH_ALLOW_WRITE", "").split(os.pathsep))
        if (backend := asked_backend()) not in BACKENDS:
            raise ValueError(f"JAXWATCH_BACKEND={backend} is unknown. Use cpu, cuda or tpu.")
        return cls(
            _parse_bytes(memory)
            if memory
            else int(psutil.virtual_memory().total * DEFAULT_SHARE_OF_MEMORY),
            backend,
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


def _existing_folder(name: str) -> str:
    if not (folder := Path(name).expanduser().resolve()).is_dir():
        raise ValueError(f"Writes cannot be allowed in {name}, which is not a folder. Make it one.")
    return str(folder)
