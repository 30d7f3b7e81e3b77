"""Chooses the jaxlib that goes with a revision of jax."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds.releases.manifest import DEPENDENCIES, Jaxlib
from jaxwatch.errors import BrokenRevision

VERSION_FILES = ("version.py", "_src/version.py")  # A few commits keep it in the second.


@dataclass(frozen=True)
class Bounds:
    """The lowest and the highest jaxlib that a jax accepts. The highest is its own version."""

    minimum_jaxlib: Version
    version: Version

    @property
    def unreleased_version(self) -> Version:
        """The version of a commit, which comes before the release that it states."""
        return Version(f"{self.version}.dev0")


def bounds_in(package: Path) -> Bounds:
    """Read the bounds of the jax in this folder."""
    paths = {name: package / name for name in VERSION_FILES}
    return read_bounds({name: path.read_bytes() for name, path in paths.items() if path.exists()})


def read_bounds(files: Mapping[str, bytes]) -> Bounds:
    """Read both versions as text: running the file would ask git, and setup.py's are stale."""
    for name in VERSION_FILES:
        text = files.get(name, b"").decode(errors="replace")
        minimum, version = _constant(text, "_minimum_jaxlib_version"), _constant(text, "_version")
        if minimum and version:
            return Bounds(minimum, version)
    raise BrokenRevision("jax/version.py does not state _version and _minimum_jaxlib_version")


def choose_jaxlib(jaxlibs: Sequence[Jaxlib], bounds: Bounds, committed: datetime | None) -> Jaxlib:
    """Return the jaxlib of a commit's own day, or for a release (`committed=None`) its highest.

    The next jaxlib often passes jax's version check and then fails on first use.
    """
    allowed = sorted(
        (lib for lib in jaxlibs if bounds.minimum_jaxlib <= lib.version <= bounds.version),
        key=lambda lib: lib.version,
    )
    candidates = [lib for lib in allowed if not lib.yanked] or allowed
    if not candidates:
        raise BrokenRevision(
            f"it needs a jaxlib from {bounds.minimum_jaxlib} to {bounds.version}, "
            "and none of those is published"
        )
    published = [lib for lib in candidates if committed is None or lib.date <= committed]
    return published[-1] if published else candidates[0]


def unmet_floors(build_file: str, pins: Mapping[str, str]) -> dict[str, str]:
    """Return the minimum versions in a setup.py or pyproject.toml that `pins` fall below."""
    unmet = {}
    for name in DEPENDENCIES:
        spelling = name.replace("-", "[-_]")
        floors = re.findall(rf"""["']{spelling}\s*>=\s*(\d+(?:\.\d+)*)["']""", build_file)
        if floors and Version(floors[0]) > Version(pins[name]):
            unmet[name] = floors[0]
    return unmet


def _constant(text: str, name: str) -> Version | None:
    found = re.search(rf"""^{name}\s*(?::[^=\n]+)?=\s*["'](\d+(?:\.\d+)+)""", text, re.MULTILINE)
    return Version(found[1]) if found else None
