"""Adds one revision to the record: its comparisons with others, and then its plain values.

`asv run` and a backfill both do this for each revision that they choose.
"""

import base64
import logging
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.builds.packages.pythons import PYTHON_VERSION
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, require_room
from jaxwatch.model import Line, Revision, Series
from jaxwatch.project import Project
from jaxwatch.store.formats import DamagedFile
from jaxwatch.store.results import DESCRIBING, Entry, Result
from jaxwatch.track.machines import Description
from jaxwatch.track.pairs import Pairing, Pairs
from jaxwatch.track.plain_values import (
    PlainMeasurer,
    PlainValue,
    Sampling,
    joined_profile,
    rounded,
)
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)

Show = Callable[[Series, PlainValue], None]
_LONGEST_REASON = 500


@dataclass(frozen=True)
class ExistingEnvironment:
    """A user's own Python, which `asv run -E existing` measures in place of an installed build."""

    jax: Revision
    name: str  # asv's, which is part of the result file's name.


@dataclass(frozen=True)
class Recorder:
    """Measures revisions on one machine, and stores each benchmark as soon as it has ended."""

    project: Project
    machine: Description
    sampling: Sampling = field(default_factory=Sampling)
    existing: ExistingEnvironment | None = None
    stores: bool = True
    show: Show = lambda *_: None

    def stored(self, revision: Revision) -> Result | None:
        """Return what this machine has of a revision, in this environment."""
        found = self.project.store.stored_version_of(self._empty_result(revision))
        return found if isinstance(found, Result) else None

    def record(
        self, revision: Revision, suite: Suite, pairings: Sequence[Pairing], place: int | None
    ) -> bool:
        """Measure the suite's selection, and return whether all of it ran.

        `place` is that of a commit on jax/main, with which a site can draw it without a clone.
        """
        result, began = self._result_to_extend(revision), time.monotonic()
        if place is not None:
            result.notes["place"] = place
        try:
            measurer = self._measurer(revision, suite)
        except BrokenRevision as error:
            if self.existing:
                raise JaxwatchError(f"-E existing cannot be measured: {error}") from None
            self._record_as_broken(result, suite, str(error))
            return False
        result.header["durations"]["<build>"] = rounded(time.monotonic() - began)
        result = self._on_packages(result, measurer)
        if self.stores:  # Only now, or a run that measures nothing would use up its warning.
            self.project.suite.only({series.name for series in suite.series}).begin_run()
            self.project.store.save_benchmarks(self.project.suite.benchmarks)
        with measurer:
            Pairs(self.project, self.machine["machine"]).take(
                measurer.runner, pairings, suite, revision
            )
            succeeded = [
                self._record_benchmark(result, measurer, suite, selected)
                for selected in by_benchmark(suite).values()
            ]
        return all(succeeded)

    def _measurer(self, revision: Revision, suite: Suite) -> PlainMeasurer:
        if self.existing:
            return PlainMeasurer(
                self.project.working_builds, self.existing.jax, suite, self.sampling
            )
        return PlainMeasurer(self.project.builds, revision, suite, self.sampling)

    def _empty_result(self, revision: Revision) -> Result:
        name, python = f"jaxwatch-py{PYTHON_VERSION}", PYTHON_VERSION
        if self.existing:
            name, python = self.existing.name, self.existing.jax.commit
        return Result.empty(
            revision.commit, self.machine, name, python, self.project.conditions.backend
        )

    def _result_to_extend(self, revision: Revision) -> Result:
        """Return a copy of the stored result, so that the store sees only what is saved."""
        result = self._empty_result(revision)
        if not self.stores:
            return result
        result.header["date"] = self.project.history.time(revision) * 1000
        old = self.project.store.stored_version_of(result)
        if isinstance(old, DamagedFile):
            self._set_aside(result, f"it cannot be read ({old})")
        elif old:
            kept = {"requirements": old.packages, "durations": {**old.header.get("durations", {})}}
            notes = old.notes | result.notes
            return Result(old.header | result.header | kept, {**old.entries}, [*old.frozen], notes)
        return result

    def _on_packages(self, result: Result, measurer: PlainMeasurer) -> Result:
        """Return the result for the packages that were imported. Values from others cannot stay."""
        packages = dict(measurer.build.packages)
        log.info("Running on %s", ", ".join(map(" ".join, packages.items())))
        if measurer.build.revision.line is Line.UPSTREAM:
            log.info("That jaxlib is a release, so XLA's later changes go untested.")
        if result.ran_on_others_than(packages):
            self._set_aside(result, f"it was measured on other packages ({result.packages})")
            result = replace(result, entries={}, frozen=[])
        result.header["requirements"] = packages
        return result

    def _record_benchmark(
        self, result: Result, measurer: PlainMeasurer, suite: Suite, selected: list[Series]
    ) -> bool:
        """Measure these series of one benchmark, store them, and return whether all of them ran."""
        entry, values = _entry_for(suite, selected[0].benchmark), []
        for series in selected:
            values.append(measurer.measure(series))
            self.show(series, values[-1])
        old = result.entries.get(entry.name)
        is_appended = self.sampling.appends_samples and old and old.version == entry.version
        earlier, cells = old.cells() if old and is_appended else {}, {}
        for series, value in zip(selected, values, strict=True):
            cells[series.params] = value.as_cell(
                earlier.get(series.params, {}).get("samples") or ()
            )
            if not (self.sampling.keeps_samples or self.sampling.appends_samples):
                cells[series.params].pop("samples", None)
        columns: dict[str, object] = {"duration": rounded(sum(each.seconds for each in values))}
        if profile := joined_profile(values):
            columns["profile"] = base64.b64encode(zlib.compress(profile)).decode()
        entry = entry.holding(cells, entry.params, **columns)
        entry.libraries = dict(measurer.libraries_of(selected[0]))
        if failures := [value.failure for value in values if value.failure]:
            require_room()
            entry.failure, benchmark = self._publishable(failures[-1]), suite.benchmarks[entry.name]
            log.warning("%s failed: %s", entry.name, entry.failure)
            # What could not be installed is always tried again, since an index can change.
            if entry.libraries or not benchmark["requirements"]:
                entry.failure_digest = self.project.failure_digest_of(benchmark)
        result.add(entry)
        self._save(result)
        return not failures

    def _record_as_broken(self, result: Result, suite: Suite, reason: str) -> None:
        """Record a revision that cannot run, without erasing values from when it could."""
        require_room()
        log.warning("Recorded as failed, because %s", reason)
        result.notes["install_failure"] = self._publishable(reason)
        for name in by_benchmark(suite):
            entry, old = _entry_for(suite, name), result.entries.get(name)
            if not old or old.version != entry.version:
                result.add(entry)
        self._save(result)

    def _save(self, result: Result) -> None:
        if self.stores:
            self.project.store.save(result)

    def _set_aside(self, result: Result, reason: str) -> None:
        kept = self.project.store.set_aside(result)
        log.warning("This result will be replaced, because %s. A copy is in %s.", reason, kept)

    def _publishable(self, reason: str) -> str:
        """Shorten a failure's text, and leave out where the author of a result keeps things."""
        marks = ((cache_dir(), "<cache>"), (self.project.root, "."), (Path.home(), "~"))
        for folder, mark in marks:
            reason = reason.replace(f"{folder}/", f"{mark}/")
        return reason[:_LONGEST_REASON]


def by_benchmark(suite: Suite) -> dict[str, list[Series]]:
    """Return the selected series of each benchmark, which a result file stores as one entry."""
    found = defaultdict(list)
    for series in suite.series:
        found[series.benchmark].append(series)
    return found


def _entry_for(suite: Suite, name: str) -> Entry:
    """Return a benchmark's entry that starts now. Until it gets values, each of them has failed."""
    benchmark = suite.benchmarks[name]
    row = {key: benchmark[key] for key in ("version", "params")}
    description = {key: benchmark[key] for key in DESCRIBING if key in benchmark}
    return Entry.of_row(
        name, row | {"started_at": int(time.time() * 1000)}, description=description
    )
