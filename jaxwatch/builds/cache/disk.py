"""Checks and counts the room that the cache takes."""

import os
import shutil
from pathlib import Path

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir

# For one jaxlib with its numpy and scipy, on the CPU. Neighbours often share the latter two.
DOWNLOAD_BYTES = 100_000_000
INSTALLED_BYTES = 450_000_000
RESERVE_BYTES = 1_500_000_000
# Named one by one, because JAXWATCH_CACHE_DIR may hold other things too.
_REBUILDABLE = (
    "environments",
    "libraries",
    "trees",
    "blobs",
    "sdists",
    "wheels",
    "uv",
    "workspace",
    "hunts",
    "journals",
)


def require_room_for(environments: int) -> None:
    """Raise unless the cache's disk can take this many more jaxlibs."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    needed = environments * INSTALLED_BYTES + RESERVE_BYTES
    if environments and (free := shutil.disk_usage(cache_dir()).free) < needed:
        raise JaxwatchError(
            f"This needs about {needed / 1e9:.1f} GB in {cache_dir()}, and {free / 1e9:.1f} GB are "
            "free. Run 'jaxwatch clean', take fewer releases, or set JAXWATCH_CACHE_DIR."
        )


def cache_folders() -> list[Path]:
    return [cache_dir() / name for name in _REBUILDABLE if (cache_dir() / name).is_dir()]


def size_of(folders: list[Path]) -> int:
    """Return the bytes in these folders. Hard links count once."""
    sizes = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())
