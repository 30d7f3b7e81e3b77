"""A backfill's unit of work, which is the same here and on a cluster's worker."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from jaxwatch.builds.backends import chosen_backend
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.project import Project
from jaxwatch.track.machines import Description
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)

# Measures one commit as `asv run` does, and stores that. Only the plug-in can.
Recorder = Callable[[Project, Suite, str, Description], None]


@dataclass(frozen=True)
class Assignment:
    """Some series on some commits, and the machine whose results they become."""

    commits: tuple[str, ...]  # One to measure, or two to measure alternately.
    series: tuple[str, ...]
    machine: Description

    def run(self, project: Project, record: Recorder) -> None:
        """Leaves what it finds in the project's store."""
        suite = project.suite.only(set(self.series))
        if len(self.commits) == 1:
            record(project, suite, self.commits[0], self.machine)
            return
        old, new = map(project.history.resolve, self.commits)
        pairs_log = logging.getLogger("jaxwatch.investigate")
        pairs_log.setLevel(logging.WARNING)  # A backfill says one line for each assignment.
        try:
            with Runner(project.builds) as runner:
                base, head = runner.install_together(old, new)
                comparer = Comparer(runner, base, head, shortcut=False)
                found = comparer.compare(suite.workloads())
        except BrokenRevision as error:
            log.warning("%s and %s cannot be compared: %s", old.label, new.label, error)
            return
        finally:
            pairs_log.setLevel(logging.NOTSET)
        # One without a value is not stored, so that the next run tries again.
        with_values = [each for each in found if each.ratio is not None]
        project.store.add_comparisons(self.machine["machine"], chosen_backend(), with_values)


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
        self._started.append(assignment)

    def collect(self) -> list[Assignment]:
        """The assignments whose results are stored now."""
        self._started[0].run(self._project, self._record)
        return [self._started.pop()]
