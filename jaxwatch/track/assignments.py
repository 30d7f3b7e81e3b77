"""A backfill's unit of work, which is the same here and on a cluster's worker."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from jaxwatch.errors import BrokenRevision
from jaxwatch.project import Project
from jaxwatch.track.machines import Description
from jaxwatch.track.pairs import Pairing, Pairs, Samples

# Stores one commit's plain values as `asv run` does. Only the plug-in can.
Recorder = Callable[[Project, "Assignment", Samples], None]


@dataclass(frozen=True)
class Assignment:
    """Comparisons, which any machine can take, and the commit that they add to the record."""

    number: int
    pairings: tuple[Pairing, ...]
    commit: str | None  # None where both sides are in the record already.
    series: tuple[str, ...]
    place: int | None = None  # The commit's, on jax/main.
    machine: Description = field(default_factory=dict)  # Whoever takes it.

    @property
    def commits(self) -> list[str]:
        sides = (side for pairing in self.pairings for side in (pairing.base, pairing.head))
        return list(dict.fromkeys([*filter(None, [self.commit]), *sides]))

    def run(self, project: Project, record: Recorder) -> None:
        """Leaves what it finds in the project's store."""
        revision = project.history.resolve(self.commit) if self.commit else None
        pairs, samples = Pairs(project, self.machine["machine"]), {}
        logs = [logging.getLogger(name) for name in ("jaxwatch.investigate", Pairs.__module__)]
        try:
            for each in logs:  # A backfill says one line for each assignment.
                each.setLevel(logging.WARNING)
            if revision:
                project.builds.install(project.builds.of(revision))
            samples = pairs.take(self.pairings, project.suite, revision)
        except BrokenRevision:
            pass  # Recording it says why.
        finally:
            for each in logs:
                each.setLevel(logging.NOTSET)
        if revision:
            record(project, self, samples)


class ThisMachine:
    """Takes a cluster's place, with one assignment at a time."""

    def __init__(self, project: Project, record: Recorder, machine: Description) -> None:
        self._project, self._record, self.machine = project, record, machine
        self._started: list[Assignment] = []

    def has_room(self) -> bool:
        return not self._started

    def is_measuring(self) -> bool:
        return bool(self._started)

    def start(self, assignment: Assignment) -> None:
        self._project.store.save_machine(self.machine)
        self._started.append(replace(assignment, machine=self.machine))

    def collect(self) -> list[Assignment]:
        """The assignments whose results are stored now."""
        self._started[0].run(self._project, self._record)
        return [self._started.pop()]
