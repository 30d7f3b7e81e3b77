"""Tells a run that failed because the sandbox refused a write from a failure of its own."""

import os
import re
from pathlib import Path

# What Python, C libraries and shell commands print for the errors that a sandbox gives. An overlay
# cannot rename an old folder, or copy a file of another group.
_REFUSED = re.compile(
    r"Read-only file system|Permission denied|Operation not permitted|Invalid cross-device link"
    r"|Value too large for defined data type"
)
_QUOTED = re.compile(r"""['"\u2018]([^'"\u2019]+)['"\u2019]""")
_BARE = re.compile(r"(?:cannot create (?:directory )?|: |^)([^:]+): $")


def refused_paths(output: str, start: Path) -> list[Path]:
    """The paths of the last refusal in a run's output, as the run named them from `start`."""
    for line in reversed(output.splitlines()):
        if phrase := _REFUSED.search(line):
            names = _QUOTED.findall(line) or _BARE.findall(line[: phrase.start()])
            named = [name.removeprefix("cannot create ") for name in names]
            return [Path(os.path.normpath(start / name)) for name in named if len(name) < 4096]
    return []


def could_be_written(path: Path) -> bool:
    """Whether the user has the right to, so that only the sandbox can have stood in the way."""
    return os.access(path if os.path.lexists(path) else _nearest_folder(path), os.W_OK)


def advice(path: Path) -> str:
    folder = _nearest_folder(path)
    return (
        f"It tried to change {path}, and jaxwatch lets a run change nothing of yours. To let every "
        f"run write there, add --allow-write {folder}, or set JAXWATCH_ALLOW_WRITE to that folder."
    )


def _nearest_folder(path: Path) -> Path:
    return next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
