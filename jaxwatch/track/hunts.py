"""Adds a hunt to the record: its summary to the store, and its reproducers to the tier `found`."""

import itertools
import time
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from jaxwatch.files import write_whole
from jaxwatch.investigate.hunting.generator.recipes import plan_of
from jaxwatch.investigate.hunting.glances import THRESHOLDS
from jaxwatch.investigate.hunting.grouping import are_one
from jaxwatch.investigate.hunting.hunt import Hunt
from jaxwatch.investigate.hunting.reproducers import script_of
from jaxwatch.metrics import RESULT, STATUS
from jaxwatch.model import Build, Line, Revision
from jaxwatch.project import Project
from jaxwatch.store.hunts import Family, HuntLine
from jaxwatch.track import machines

_MODULE, _CASES = "found.py", "found_cases"


def belongs_in_the_record(project: Project, base: Build, head: Build) -> bool:
    """Whether it is a hunt from one plain release to a later one, in a project with the tier."""
    old, new = base.revision.release, head.revision.release
    is_plain = not (base.settings or head.settings or project.conditions.inherited)
    has_tier = (project.root / project.config.benchmark_dir / _MODULE).is_file()
    return bool(old and new and old < new and is_plain and has_tier)


def record(project: Project, found: Hunt, machine: machines.Description) -> list[Path]:
    """Store a hunt's summary, and return the case files that it has added to the suite."""
    line = HuntLine(
        base=found.builds[0].label,
        head=found.builds[1].label,
        backend=project.conditions.backend,
        seed=found.seed,
        taken_at=int(time.time()),
        hardware=machines.summary(machines.hardware()),
        programs=found.programs,
        shares=found.shares,
        families=tuple(found.families),
        unsettled=found.unsettled,
    )
    project.store.save_machine(project.store.machine(machine["machine"]) or machine)
    project.store.add_hunts(machine["machine"], [line])
    return add_cases(project, found.families)


def stored_hunts(project: Project) -> list[HuntLine]:
    """Return the hunts of all machines, the earliest first."""
    lines = (line for name in project.store.machines() for line in project.store.hunts(name))
    return sorted(lines, key=lambda line: line.taken_at)


def add_cases(project: Project, families: Iterable[Family]) -> list[Path]:
    """Write a case file for each explained family that the tier `found` does not have yet."""
    folder = project.root / project.config.benchmark_dir / _CASES
    stored = [family for line in stored_hunts(project) for family in line.families]
    tracked = [each for each in filter(_is_usable, stored) if _path(folder, each).exists()]
    added = []
    for family in filter(_is_usable, families):
        path = _path(folder, family)
        if not (path.exists() or any(are_one(each, family) for each in tracked)):
            constants = f"METRIC = {family.metric!r}\nOPERATIONS = {list(family.operations)!r}"
            write_whole(path, script_of(family, constants))
            tracked.append(family)
            added.append(path)
    return added


def next_pair(project: Project) -> tuple[Revision, Revision] | None:
    """Return the first release after the last one that was hunted in, with the one before it.

    Without any hunt in the record, that is the newest release.
    """
    project.history.catalog.refresh()
    hunted = {line.head for line in stored_hunts(project)}
    releases = project.history.line_revisions(Line.RELEASES)
    newest_first = sorted(releases, key=lambda each: Version(each.label), reverse=True)
    pairs = [(old, new) for new, old in itertools.pairwise(newest_first)]
    waiting = list(itertools.takewhile(lambda pair: pair[1].label not in hunted, pairs))
    return pairs[0] if waiting == pairs else waiting[-1] if waiting else None


def _is_usable(family: Family) -> bool:
    """A stored family may come from another machine, or from a jaxwatch with other operations."""
    is_known = family.metric in (*THRESHOLDS, STATUS.name, RESULT.name)
    return family.is_explained and is_known and bool(plan_of(family.recipe))


def _path(folder: Path, family: Family) -> Path:
    return folder / f"{family.name}.py"
