"""A backfill's unit of work, which is the same here and on a cluster's worker."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from jaxwatch.investigate.runner import Runner
from jaxwatch.project import Project
from jaxwatch.track.machines import Description
from jaxwatch.track.pairs import Pairing, Pairs
from jaxwatch.track.recorder import Recorder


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

    def run(self, project: Project) -> None:
        """Measure it here, and leave what is found in the project's store."""
        suite = project.suite.only(set(self.series))
        with _only_warnings():
            if self.commit:
                revision = project.history.resolve(self.commit)
                Recorder(project, self.machine).record(revision, suite, self.pairings, self.place)
            else:
                with Runner(project.builds) as runner:
                    Pairs(project, self.machine["machine"]).take(runner, self.pairings, suite)


@contextlib.contextmanager
def _only_warnings() -> Iterator[None]:
    """Silence the steps of measuring, since a backfill says one line for each assignment."""
    logs = [logging.getLogger(f"jaxwatch.{name}") for name in ("investigate", "track")]
    try:
        for each in logs:
            each.setLevel(logging.WARNING)
        yield
    finally:
        for each in logs:
            each.setLevel(logging.NOTSET)


class ThisMachine:
    """Takes a cluster's place, with one assignment at a time."""

    def __init__(self, project: Project, machine: Description) -> None:
        self._project, self.machine = project, machine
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
        self._started[0].run(self._project)
        return [self._started.pop()]
