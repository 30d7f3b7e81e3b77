"""The loop of `asv run`: record each revision, join it to the shared record, and find causes."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.errors import JaxwatchError
from jaxwatch.model import HISTORIES, Revision
from jaxwatch.project import Project
from jaxwatch.store.results import Result
from jaxwatch.track import machines
from jaxwatch.track.confirm import Record
from jaxwatch.track.neighbours import Neighbours
from jaxwatch.track.pairs import Pairing, Pairs
from jaxwatch.track.plain_values import Sampling
from jaxwatch.track.recorder import ExistingEnvironment, Recorder, Show, by_benchmark
from jaxwatch.track.resume import Unfinished
from jaxwatch.workloads.suite import Patterns, Suite

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """What a run measures of each revision, and what it keeps."""

    bench: Patterns = None
    machine: str | None = None
    sampling: Sampling = field(default_factory=Sampling)
    existing: ExistingEnvironment | None = None
    stores: bool = True
    in_pairs: bool = True  # Whether each revision is compared with its neighbours too.
    # What this machine has stored already, and is not measured again.
    skips_successes: bool = False
    skips_failures: bool = False
    skips_revisions: bool = False


def record_revisions(
    project: Project,
    revisions: Sequence[Revision],
    options: RunOptions,
    show: Show,
    unfinished: Unfinished | None = None,
) -> bool:
    """Measure and store some revisions, and return whether every benchmark ran on each.

    `show` gets each plain value as it comes. After an interruption the same call goes on where it
    stopped. A caller whose list of revisions depends on the results gives its own `unfinished`.
    """
    unfinished = unfinished or Unfinished(project.state, revisions, options)
    all_ran = _Run(project, options, show, unfinished).record(_oldest_first(project, revisions))
    unfinished.end()
    return all_ran


class _Run:
    """One run's machine and selection, and what it knows of the shared record."""

    def __init__(
        self, project: Project, options: RunOptions, show: Show, unfinished: Unfinished
    ) -> None:
        self._project, self._options, self._unfinished = project, options, unfinished
        # An existing environment may have been edited since an interruption, and joins no record.
        self._is_repeatable = options.stores and not options.existing
        is_paired = _are_pairs_wanted() and options.in_pairs and self._is_repeatable
        self._suite = _selection(project, options)
        self._machine = (machines.claim if options.stores else machines.own)(
            project, options.machine
        )
        self._recorder = Recorder(
            project, self._machine, options.sampling, options.existing, options.stores, show
        )
        self._neighbours = Neighbours(project, self._machine["arch"]) if is_paired else None

    def record(self, revisions: Sequence[Revision]) -> bool:
        project, commits = self._project, [revision.commit for revision in revisions]
        if self._options.stores:
            project.store.save_machine(self._machine)
            project.store.save_benchmarks(project.suite.benchmarks)
        count = len(by_benchmark(self._suite))
        log.info("Selected: %d benchmarks on %d commits", count, len(revisions))
        places, all_ran = project.history.places(), True
        for number, revision in enumerate(revisions, start=1):
            suite, had_failures = self._still_to_measure(revision)
            all_ran &= not had_failures
            if not suite.series:
                continue
            log.info("Benchmarking %s (%d of %d)", revision.label, number, len(revisions))
            if self._is_repeatable:
                self._unfinished.note()
            pairings = self._pairings(revision, suite, commits)
            all_ran &= self._recorder.record(revision, suite, pairings, places.get(revision.commit))
            if self._neighbours and (result := self._recorder.stored(revision)):
                self._neighbours.add(result)
        if self._neighbours:  # At every revision, since an interrupted run may have measured it.
            Record(project, self._suite, self._machine).settle(commits)
        return all_ran

    def _still_to_measure(self, revision: Revision) -> tuple[Suite, bool]:
        """Return what is left to do, and whether this run met a failure before an interruption."""
        options, stored = self._options, self._recorder.stored(revision)
        if not stored:
            return self._suite, False
        failed, succeeded = self._settled_in(stored)
        resumed = self._unfinished.measured_in(stored) if self._is_repeatable else set()
        if options.skips_revisions and not resumed:
            return self._suite.only(()), False
        done = (failed | succeeded) & resumed
        done |= failed if options.skips_failures else set()
        done |= succeeded if options.skips_successes else set()
        left = [series for series in self._suite.series if series.benchmark not in done]
        had_failures = any(stored.entries[name].failure for name in done & resumed)
        return replace(self._suite, series=left), had_failures

    def _settled_in(self, stored: Result) -> tuple[set[str], set[str]]:
        """Return the benchmarks that would only fail again, and those that have every value."""
        failed, succeeded = set(), set()
        for name, series in by_benchmark(self._suite).items():
            benchmark, entry = self._suite.benchmarks[name], stored.entries.get(name)
            if not (entry and entry.version in (None, benchmark["version"])):
                continue
            selected = {each.params for each in series}
            if selected <= (positions := entry.measured()).keys():
                if all(entry.values[positions[params]] is not None for params in selected):
                    succeeded.add(name)
                elif entry.failure_digest == self._project.failure_digest_of(benchmark):
                    failed.add(name)
        return failed, succeeded

    def _pairings(self, revision: Revision, suite: Suite, planned: Sequence[str]) -> list[Pairing]:
        if not self._neighbours:
            return []
        wanted = self._neighbours.pairings(revision, suite, planned)
        pairs = Pairs(self._project, self._machine["machine"])
        return pairs.still_to_take(wanted, suite, self._unfinished.since)


def _are_pairs_wanted() -> bool:
    if (setting := os.environ.get("JAXWATCH_PAIRS") or "1") not in ("0", "1"):
        raise JaxwatchError(f"JAXWATCH_PAIRS={setting} is unknown. Use 0 for plain values only.")
    return setting == "1"


def _selection(project: Project, options: RunOptions) -> Suite:
    """Return the series that the options ask for, with any time limit that they set."""
    suite = project.suite.select(options.bench)
    if not suite.series:
        raise JaxwatchError("No benchmarks selected. docs/suite.md lists them.")
    if timeout := options.sampling.attributes.get("timeout"):
        limited = {name: {**each, "timeout": timeout} for name, each in suite.benchmarks.items()}
        return replace(suite, benchmarks=limited)
    return suite


def _oldest_first(project: Project, revisions: Sequence[Revision]) -> list[Revision]:
    """In this order each revision needs one neighbour. From the newest on it would need two."""
    lines = [each for line in HISTORIES for each in project.history.oldest_first(line)]
    places = {revision.commit: place for place, revision in enumerate(lines)}
    return sorted(dict.fromkeys(revisions), key=lambda each: places.get(each.commit, len(places)))
