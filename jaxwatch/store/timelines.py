"""The stored readings and comparisons, in the order of history and with what they show."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from jaxwatch.analysis.grouping import RegressionGroup, grouped
from jaxwatch.analysis.judging import main_phase
from jaxwatch.analysis.levels import Disagreement, Levels, Stored, levels_of
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.builds.revisions.history import History
from jaxwatch.metrics import FIRST_CALL
from jaxwatch.model import HISTORIES, Build, Comparison, Explanation, Line, Reading, Series
from jaxwatch.store import explanations
from jaxwatch.store.folder import Store
from jaxwatch.store.results import DESCRIBING, Params, Result
from jaxwatch.workloads.suite import series_of
from jaxwatch.workloads.versions import Definition

_KINDS_BY_PREFIX = {
    "time": ("time", "seconds"),
    "timeraw": ("time", "seconds"),
    "peakmem": ("peakmemory", "bytes"),
    "mem": ("memory", "bytes"),
}


@dataclass(frozen=True)
class Row:
    """One version of one series on a timeline."""

    series: Series
    benchmark: Definition
    age: int  # 0 for today's version. Frozen ones count up from 1, the last one measured.
    is_in_suite: bool  # Whether today's suite has a series of this name.
    stored: Stored
    history: SeriesHistory

    @property
    def levels(self) -> Levels:
        return self.history.levels

    def points(self) -> dict[str, int]:
        """Return each commit's position in the row's levels."""
        return {build.commit: point for point, build in enumerate(self.levels.points)}

    def between(self, base: Build, head: Build) -> Comparison | None:
        """Compare two builds, or return None if the series has no value on one of them."""
        points = self.points()
        low, high = points.get(base.commit), points.get(head.commit)
        return None if low is None or high is None else self.levels.between(low, high)

    def gaps(self) -> dict[str, Reading]:
        """Return the failure or the skip at each commit where no machine has a value."""
        found = {
            commit: reading
            for own in reversed(list(self.stored.values()))
            for commit, reading in own.items()
            if reading.value is None
        }
        valued = self.points() if found else {}
        return {commit: reading for commit, reading in found.items() if commit not in valued}

    def params(self) -> dict[str, str]:
        """Return the repr of each parameter's value, by the parameter's name."""
        return dict(zip(self.benchmark["param_names"], self.series.params, strict=True))


@dataclass(frozen=True)
class Timeline:
    """All that was measured on one line of history, with one back end and architecture."""

    line: Line
    builds: Sequence[Build]  # Oldest or lowest version first.
    results: Sequence[Result]  # Of every machine, the fullest first.
    commits: Mapping[str, tuple[int, str]]  # The time and the subject of each.
    rows: Sequence[Row]
    explained: Mapping[explanations.Key, Explanation] = field(default_factory=dict)
    after_gaps: Collection[str] = ()  # The commits before which unmeasured revisions lie.

    @property
    def machine(self) -> str:
        """The machine with the most results."""
        return self.results[0].machine

    @property
    def environment(self) -> str:
        return self.results[0].environment

    @property
    def backend(self) -> str:
        return self.results[0].backend

    def differences(self) -> list[Comparison]:
        """Return the steps of all rows, and the differences that may be one, oldest first."""
        place = {build.commit: index for index, build in enumerate(self.builds)}
        found = [each for row in self.rows for each in row.history.differences()]
        return sorted(found, key=lambda each: (place[each.head.commit], place[each.base.commit]))

    def is_pinned(self, step: Comparison) -> bool:
        """Return whether a step's head brought it, with no unmeasured revision before that."""
        commits = [build.commit for build in self.builds]
        are_adjacent = commits.index(step.base.commit) + 1 == commits.index(step.head.commit)
        return are_adjacent and step.head.commit not in self.after_gaps

    def regressions(self) -> list[RegressionGroup]:
        """Return one group of regressions for each cause, the open ones first, in order of harm."""
        own = ((row, each) for row in self.rows for each in row.history.regressions())
        kept = (each for row, each in own if not self.is_replaced(each.start, row))
        return grouped(kept, self.builds)

    def disagreements(self) -> list[Disagreement]:
        return [each for row in self.rows for each in row.levels.disagreements()]

    def versions_of(self, series: Series) -> list[Row]:
        """Return the rows of every version of a series, the newest first."""
        return self._rows_by_name[series.name]

    def is_replaced(self, change: Comparison, row: Row) -> bool:
        """Return whether a newer version of the series tells of a change, and so counts.

        It does if it has compared both ends, or has a regression of its own that ends there too.
        """
        newer = [each for each in self.versions_of(row.series) if each.age < row.age]
        ends = (found.start.head.commit for each in newer for found in each.history.regressions())
        if change.verdict == "regression" and change.head.commit in ends:
            return True
        answers = (each.between(change.base, change.head) for each in newer)
        return any(found and found.evidence != "none" for found in answers)

    def phase_of(self, step: Comparison, row: Row) -> str | None:
        """Return the phase of a step. For a first call, that is the one that moved most."""
        if step.phase or step.metric is not FIRST_CALL:
            return step.phase or step.metric.phase
        others = self._rows_by_workload[row.series.workload, row.age]
        answers = (other.between(step.base, step.head) for other in others)
        timings = {each.metric: each.values for each in answers if each and each.ratio is not None}
        return main_phase(step.values, timings)

    @functools.cached_property
    def _rows_by_workload(self) -> dict[tuple[str, int], list[Row]]:
        found = defaultdict(list)
        for row in self.rows:
            found[row.series.workload, row.age].append(row)
        return found

    @functools.cached_property
    def _rows_by_name(self) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for row in sorted(self.rows, key=lambda row: row.age):
            found[row.series.name].append(row)
        return found


def unknown_releases(history: History, results: Sequence[Result]) -> list[Version]:
    """Return the releases that results were measured on, and that the history does not have."""
    measured = {each.packages.get("jax") or "" for each in results if each.can_be_repeated}
    releases = (Version(text) for text in measured if re.fullmatch(r"\d+(\.\d+)+", text))
    return sorted(release for release in releases if not history.catalog.find(release))


def learn_revisions(history: History, results: Sequence[Result]) -> None:
    """Make the history know the revisions of results that were measured elsewhere.

    A commit's result holds its place. A release that is newer than the manifest is looked up.
    """
    if unknown_releases(history, results):
        history.catalog.look_for_missing()
    history.remember(
        {
            each.commit: (each.notes["place"], each.header["date"] // 1000)
            for each in results
            if "place" in each.notes
        }
    )


def timelines(
    store: Store,
    history: History,
    results: Iterable[Result],
    benchmarks: Mapping[str, Definition],
    is_steady: Callable[[str], bool],
    only: Collection[str] | None = None,
) -> list[Timeline]:
    """Sort results into timelines: releases first, and on each line the fullest first.

    `benchmarks` are today's. With `only`, the rows are today's series of those names.
    """
    joined: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        # Nothing is known of an existing environment, so it joins no other machine's.
        alone = "" if result.can_be_repeated else result.machine
        joined[result.environment, result.architecture, alone].append(result)
    everything = [result for own in joined.values() for result in own]
    learn_revisions(history, everything)
    versions = _versions(benchmarks, everything if only is None else [])
    found = []
    for line in HISTORIES:
        revisions, on_line = history.oldest_first(line), []
        commits = {revision.commit for revision in revisions}
        for key in sorted(joined):
            if not (own := [result for result in joined[key] if result.commit in commits]):
                continue
            counts = Counter(result.machine for result in own)
            own.sort(key=lambda result: (-counts[result.machine], result.machine))
            packages: dict[str, dict[str, str]] = {}
            for each in own:
                packages[each.commit] = packages.get(each.commit) or each.packages
            builds = [
                Build(r, packages=packages[r.commit]) for r in revisions if r.commit in packages
            ]
            rows = list(_rows(store, builds, own, versions, is_steady, only))
            explained = {
                kept.key: kept.explanation
                for machine in _machines_that_join(store, own[0])
                for kept in store.explanations(machine)
                if kept.backend == own[0].backend
            }
            dated, gaps = (
                history.times_and_subjects(line, packages),
                history.after_gaps(line, builds),
            )
            on_line.append(Timeline(line, builds, own, dated, rows, explained, gaps))
        found += sorted(on_line, key=lambda timeline: -len(timeline.builds))
    return found


def histories(
    store: Store,
    builds: Sequence[Build],
    results: Sequence[Result],
    benchmarks: Mapping[str, Definition],
    is_steady: Callable[[str], bool],
    only: Collection[str],
) -> dict[str, SeriesHistory]:
    """Return the history of each series with a name in `only`, over any row of builds.

    The results are those builds', and all of one back end and architecture.
    """
    rows = _rows(store, builds, results, _versions(benchmarks, []), is_steady, only)
    return {row.series.name: row.history for row in rows} if results else {}


def _rows(
    store: Store,
    builds: Sequence[Build],
    results: Sequence[Result],
    versions: list[tuple[int, Definition]],
    is_steady: Callable[[str], bool],
    only: Collection[str] | None,
) -> Iterator[Row]:
    """Yield a row for each version of each series of which anything is stored."""
    by_commit = {build.commit: build for build in builds}
    wanted = [
        (age, benchmark, series)
        for age, benchmark in versions
        for series in series_of(benchmark)
        if only is None or series.name in only
    ]
    readings = _readings(results, by_commit, {series.benchmark for *_, series in wanted})
    today = {series.name for age, _, series in wanted if not age}
    unsteady = {result.machine for result in results if not is_steady(result.machine)}
    backend, machines = results[0].backend, _machines_that_join(store, results[0])
    for age, benchmark, series in wanted:
        stored = readings.pop((series.benchmark, series.version, series.params), {})
        links = [
            link
            for machine in machines
            for link in store.links(machine).get((backend, series.name, series.version), ())
            if link.base in by_commit and link.head in by_commit
        ]
        if stored or links:
            history = SeriesHistory(levels_of(series, builds, stored, links, unsteady))
            yield Row(series, benchmark, age, series.name in today, stored, history)


def _readings(
    results: Sequence[Result], builds: Mapping[str, Build], benchmarks: Collection[str]
) -> dict[tuple[str, str | None, Params], dict[str, dict[str, Reading]]]:
    """Return their readings by benchmark, version and parameters, then by machine and commit."""
    found: dict[tuple[str, str | None, Params], dict[str, dict[str, Reading]]] = defaultdict(dict)
    for result in results:
        machine, build = result.machine, builds[result.commit]
        for entry in (*result.frozen, *result.entries.values()):
            for params, reading in entry.readings(build) if entry.name in benchmarks else ():
                found[entry.name, entry.version, params].setdefault(machine, {})[build.commit] = (
                    reading
                )
    return found


def _machines_that_join(store: Store, result: Result) -> list[str]:
    """Return the machines whose comparisons count beside a result, with results or without."""
    if not result.can_be_repeated:
        return []
    return [
        machine
        for machine in store.machines()
        if str((store.machine(machine) or {}).get("arch")) == result.architecture
    ]


def _versions(
    today: Mapping[str, Definition], results: list[Result]
) -> list[tuple[int, Definition]]:
    """Return each benchmark's versions with their ages, which count back from today's 0."""
    others: dict[tuple[str, str | None], Definition] = {}
    for entry in (e for result in results for e in (*result.frozen, *result.entries.values())):
        if entry.version != today.get(entry.name, {}).get("version"):
            first = {"name": entry.name, "version": entry.version, "params": entry.params}
            known = others.setdefault((entry.name, entry.version), first)
            known.update(entry.description or {})
            known["started_at"] = max(known.get("started_at", 0), entry.started_at or 0)
            axes = zip(known["params"], entry.params, strict=False)
            known["params"] = [list(dict.fromkeys(old + new)) for old, new in axes]
    found = [(0, benchmark) for benchmark in today.values()]
    ages: Counter[str] = Counter()
    for stored in sorted(others.values(), key=lambda each: -each["started_at"]):
        ages[name := stored["name"]] += 1
        found.append((ages[name], _described(stored, today.get(name, {}))))
    return sorted(found, key=lambda item: (item[0], item[1]["name"]))


def _described(stored: Definition, current: Definition) -> Definition:
    """Complete a frozen benchmark's description. In a file from plain asv, its name must do."""
    if "unit" in stored:
        return stored
    prefix = stored["name"].rpartition(".")[2].partition("_")[0]
    kind, unit = _KINDS_BY_PREFIX.get(prefix, ("track", "unit"))
    described = {"type": kind, "unit": unit} | {k: current[k] for k in DESCRIBING if k in current}
    if len(described.get("param_names", "")) != len(stored["params"]):
        described["param_names"] = [f"param{i + 1}" for i in range(len(stored["params"]))]
    return {"param_names": []} | described | stored
