"""What `asv run` does beyond asv's plain values: it joins each revision to the shared record."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from jaxwatch.model import HISTORIES, Revision
from jaxwatch.project import Project
from jaxwatch.store.results import Result
from jaxwatch.track import machines
from jaxwatch.track.confirm import Record
from jaxwatch.track.neighbours import Neighbours
from jaxwatch.track.pairs import Pairs, Samples
from jaxwatch.workloads.suite import Suite


class Extension:
    """One run's additions. What it stored after `since` is not measured again."""

    def __init__(
        self, project: Project, suite: Suite, machine: machines.Description, since: int
    ) -> None:
        self._project, self._suite, self._machine, self._since = project, suite, machine, since
        self._neighbours = Neighbours(project, machine["arch"])
        self._planned: list[str] = []
        self._added: set[str] = set()

    def plan(self, commits: Sequence[str]) -> list[str]:
        """Oldest first, so each needs one neighbour. In asv's order it would need two."""
        lines = [each for line in HISTORIES for each in self._project.history.oldest_first(line)]
        places = {revision.commit: place for place, revision in enumerate(lines)}
        self._planned = sorted(commits, key=lambda commit: places.get(commit, len(places)))
        return self._planned

    def compare(self, revision: Revision, benchmarks: Collection[str]) -> Samples:
        suite = replace(
            self._suite, series=[s for s in self._suite.series if s.benchmark in benchmarks]
        )
        pairs = Pairs(self._project, self._machine["machine"])
        wanted = self._neighbours.pairings(revision, suite, self._planned)
        return pairs.take(pairs.still_to_take(wanted, suite, self._since), suite, revision)

    def add(self, result: Result) -> None:
        self._neighbours.add(result)
        self._added.add(result.commit)

    def settle(self, commits: Collection[str]) -> None:
        """Finds the causes, also at these commits, which an interrupted run may have measured."""
        if self._suite.series and (at := self._added.union(commits)):
            Record(self._project, self._suite, self._machine).settle(at)
