"""Compares revisions on this machine, and stores each comparison as soon as it is settled."""

import contextlib
import logging
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from jaxwatch.analysis.links import Link
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Comparison, Revision, Series
from jaxwatch.project import Project
from jaxwatch.store.confirmations import ConfirmationLine
from jaxwatch.track import machines
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)

# An anchor is wanted for its ratio. Its verdict would take three times as many.
ANCHOR_PAIRS = 5


@dataclass(frozen=True)
class Pairing:
    """Some series, to be compared between two commits."""

    base: str
    head: str
    series: tuple[str, ...]
    is_anchor: bool = False


class Pairs:
    """Takes the comparisons that go into one machine's folder, and finds those that are there."""

    def __init__(self, project: Project, machine: str) -> None:
        self._project, self.machine = project, machine
        self.hardware = machines.summary(machines.hardware())

    def take(
        self, runner: Runner, pairings: Sequence[Pairing], suite: Suite, new: Revision | None = None
    ) -> None:
        """Compare each pairing's series, and store what is found.

        `new` is a revision that is about to get its plain values. Those make an exact comparison
        with it needless, where this machine has stored the other side.
        """
        for pairing in pairings:
            base, head = map(self._project.history.resolve, (pairing.base, pairing.head))
            names = set(pairing.series)
            if new:
                names -= self.exact_values(suite, head if base == new else base).keys()
            if names:
                log.info("Comparing %s with %s", base.label, head.label)
                with leaving_out_if_broken(base, head):
                    most = ANCHOR_PAIRS if pairing.is_anchor else None
                    self.compare(runner, base, head, suite.only(names), most)

    def compare(
        self,
        runner: Runner,
        base: Revision,
        head: Revision,
        suite: Suite,
        most_pairs: int | None = None,
    ) -> None:
        old, new = runner.install_together(base, head)
        comparer = Comparer(runner, old, new, shortcut=False, most_pairs=most_pairs)
        comparer.on_settled = lambda found: self.store(found, int(time.time() * 1000))
        comparer.compare(suite.batches())

    def store(self, found: Comparison, taken_at: int | None) -> None:
        """Store a comparison. One without values is left out, so that a later run tries again."""
        if found.ratio is not None:
            line = ConfirmationLine.of(
                replace(found, hardware=self.hardware), self._project.conditions.backend, taken_at
            )
            self._project.store.add_lines(self.machine, [line])

    def latest(self, series: Series, base: str, head: str) -> Link | None:
        """Return what this machine last found between two commits."""
        key = (self._project.conditions.backend, series.name, series.version)
        links = reversed(self._project.store.links(self.machine).get(key, ()))
        return next((link for link in links if (link.base, link.head) == (base, head)), None)

    def still_to_take(
        self, pairings: Collection[Pairing], suite: Suite, since: int
    ) -> list[Pairing]:
        """Return the pairings without what was compared since then, as by an interrupted run."""
        by_name = {series.name: series for series in suite.series}

        def is_due(name: str, pairing: Pairing) -> bool:
            link = self.latest(by_name[name], pairing.base, pairing.head)
            return not link or (link.taken_at or 0) < since

        return [replace(p, series=tuple(n for n in p.series if is_due(n, p))) for p in pairings]

    def exact_values(self, suite: Suite, revision: Revision) -> dict[str, float]:
        """Return the exact values that this machine has stored of a revision, by series."""
        names = {
            (s.benchmark, s.version, s.params): s.name for s in suite.series if s.metric.is_exact
        }
        return {
            name: reading.value
            for result in self._project.store.results(self.machine, revision.commit)
            if self._project.is_steady(self.machine)
            if result.can_be_repeated and result.backend == self._project.conditions.backend
            for entry in result.entries.values()
            for params, reading in entry.readings(Build(revision))
            if (name := names.get((entry.name, entry.version or "", params)))
            if reading.value is not None
        }


@contextlib.contextmanager
def leaving_out_if_broken(base: Revision, head: Revision) -> Iterator[None]:
    try:
        yield
    except BrokenRevision as error:
        log.warning("%s and %s cannot be compared: %s", base.label, head.label, error)
