"""What the site tells of a project beside its results."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from packaging.version import Version

from jaxwatch.model import Line
from jaxwatch.project import Project
from jaxwatch.report.site.descriptions import Json, scans_in
from jaxwatch.store.hunts import HuntLine
from jaxwatch.workloads.versions import Definition

_SET_UP = "make setup && . .venv/bin/activate"
_SET_UP_FILES = ("Makefile", "tools/setup.sh", "jaxwatch/__init__.py")


def releases_of(project: Project) -> list[Version]:
    """Return all of JAX's releases that the project knows, measured or not, oldest first."""
    return [each.release for each in project.history.oldest_first(Line.RELEASES) if each.release]


@dataclass(frozen=True)
class About:
    benchmarks: Mapping[str, Definition] = field(default_factory=dict)  # Today's.
    releases: Sequence[Version] = ()  # All of JAX's, measured or not, in order.
    scans: Sequence[Json] = ()
    library: str | None = None
    pinned_library: str | None = None
    hunts: Mapping[str, Sequence[HuntLine]] = field(default_factory=dict)  # By architecture.
    set_up: str = ""  # What gives a fresh clone its commands, if the project brings that along.

    @classmethod
    def of(cls, project: Project) -> Self:
        config, store = project.config, project.store
        hunts: dict[str, list[HuntLine]] = defaultdict(list)
        for machine in store.machines():
            hunts[str((store.machine(machine) or {}).get("arch"))] += store.hunts(machine)
        return cls(
            store.require_benchmarks(),
            releases_of(project),
            [] if config.library else scans_in(project.builds.working_code / "scan_impls"),
            config.library,
            config.pinned_library,
            dict(hunts),
            _SET_UP if all((project.root / name).is_file() for name in _SET_UP_FILES) else "",
        )

    def title_of(self, line: Line) -> str:
        if line is Line.PROJECT:
            return f"{self.library}'s commits" if self.library else "This repository's commits"
        title = "JAX's releases" if line is Line.RELEASES else "JAX's main branch"
        if self.library:
            pin = re.sub(r"^([0-9a-f]{8})[0-9a-f]{32}$", r"\1", self.pinned_library or "")
            return f"{self.library} {pin}".strip() + f" on {title}"
        return title
