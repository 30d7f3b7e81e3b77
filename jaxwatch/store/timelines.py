"""The stored readings and comparisons, in the order of history and with what they show."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from jaxwatch.analysis.judging import main_phase
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.builds.revisions import History
from jaxwatch.metrics import FIRST_CALL
from jaxwatch.model import Build, Comparison, Line, Reading, Series
from jaxwatch.store.folder import Store
from jaxwatch.store.formats import Content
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
    readings: Mapping[str, Reading]  # By commit.
    history: SeriesHistory

    def params(self) -> dict[str, str]:
        """The repr of each parameter's value, by its name."""
        return dict(zip(self.benchmark["param_names"], self.series.params, strict=True))


@dataclass(frozen=True)
class Timeline:
    """All that one machine measured in one environment, on one line of history."""

    line: Line
    is_steady: bool
    builds: Sequence[Build]  # Oldest or lowest version first.
    results: Sequence[Result]  # One for each.
    commits: Mapping[str, tuple[int, str]]  # The time and the subject of each.
    rows: Sequence[Row]

    @property
    def machine(self) -> str:
        return self.results[0].machine

    @property
    def environment(self) -> str:
        return self.results[0].environment

    @property
    def backend(self) -> str:
        return self.results[0].backend

    def steps(self) -> list[Comparison]:
        """Those of all rows, oldest first."""
        place = {build.commit: index for index, build in enumerate(self.builds)}
        steps = [step for row in self.rows for step in row.history.steps()]
        return sorted(steps, key=lambda step: (place[step.head.commit], place[step.base.commit]))

    def phase_of(self, step: Comparison, row: Row) -> str | None:
        """From the pairs, or for a first call without any, from its phases' stored times."""
        if step.confirmation and step.confirmation.phase:
            return step.confirmation.phase
        if step.metric is not FIRST_CALL:
            return step.metric.phase
        timings = {}
        for other in self._rows_by_workload[row.series.workload, row.age]:
            old, new = (other.readings.get(build.commit) for build in (step.base, step.head))
            if old and new and old.value is not None and new.value is not None:
                timings[other.series.metric] = old.value, new.value
        return main_phase(step.values, timings)

    def drift(self) -> list[tuple[str, Content]]:
        """By commit, the reference case on the release and in the version that is most numerous."""
        alike: dict[tuple[str, str], list[tuple[str, Content]]] = defaultdict(list)
        for result in self.results:
            for reading in result.notes.get("drift", ()):
                alike[reading["release"], reading["version"]].append((result.commit, reading))
        return max(alike.values(), key=len, default=[])

    @functools.cached_property
    def _rows_by_workload(self) -> dict[tuple[str, int], list[Row]]:
        grouped = defaultdict(list)
        for row in self.rows:
            grouped[row.series.workload, row.age].append(row)
        return grouped


def timelines(
    store: Store,
    history: History,
    results: Iterable[Result],
    benchmarks: Mapping[str, Definition],
    is_steady: Callable[[str], bool],
) -> list[Timeline]:
    """Releases first, and on each line the fullest timeline first. `benchmarks` are today's."""
    by_place: dict[tuple[str, str], dict[str, Result]] = defaultdict(dict)
    for result in results:
        by_place[result.machine, result.environment][result.commit] = result
    places = [by_place[key] for key in sorted(by_place, key=lambda key: (-len(by_place[key]), key))]
    versions = _versions(benchmarks, [result for place in places for result in place.values()])
    found = []
    for line in Line:
        revisions = history.line_revisions(line)[::-1]
        if line is Line.RELEASES:
            revisions.sort(key=lambda revision: Version(revision.label))
        for stored in places:
            builds = [
                Build(r, packages=stored[r.commit].packages)
                for r in revisions
                if r.commit in stored
            ]
            if own := [stored[build.commit] for build in builds]:
                commits = history.git(line).times_and_subjects([build.commit for build in builds])
                timeline = Timeline(line, is_steady(own[0].machine), builds, own, commits, ())
                found.append(replace(timeline, rows=list(_rows(store, timeline, versions))))
    return found


def _rows(
    store: Store, timeline: Timeline, versions: list[tuple[int, Definition]]
) -> Iterator[Row]:
    readings: dict[tuple[str, str | None, Params], dict[str, Reading]] = defaultdict(dict)
    for build, result in zip(timeline.builds, timeline.results, strict=True):
        for entry in (*result.frozen, *result.entries.values()):
            for params, reading in entry.readings(build):
                readings[entry.name, entry.version, params][build.commit] = reading
    paired: dict[tuple[str, str], dict[str, dict[str, Comparison]]] = defaultdict(dict)
    if timeline.results[0].can_be_repeated:
        builds = {build.commit: build for build in timeline.builds}
        for each in store.comparisons(timeline.machine, timeline.backend, builds):
            of_series = paired[each.series.name, each.series.version]
            of_series.setdefault(each.base.commit, {})[each.head.commit] = each
    today = {series.name for age, each in versions if not age for series in series_of(each)}
    for age, benchmark in versions:
        for series in series_of(benchmark):
            if own := readings.get((series.benchmark, series.version, series.params)):
                pairs = paired[series.name, series.version]
                history = SeriesHistory(series, list(own.values()), pairs, timeline.is_steady)
                yield Row(series, benchmark, age, series.name in today, own, history)


def _versions(
    today: Mapping[str, Definition], results: list[Result]
) -> list[tuple[int, Definition]]:
    """Today's benchmarks, then each one's last other version, and so on, each with its age."""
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
    """Adds what a file from plain asv does not say. The name still tells the kind."""
    if "unit" in stored:
        return stored
    prefix = stored["name"].rpartition(".")[2].partition("_")[0]
    kind, unit = _KINDS_BY_PREFIX.get(prefix, ("track", "unit"))
    described = {"type": kind, "unit": unit} | {k: current[k] for k in DESCRIBING if k in current}
    if len(described.get("param_names", "")) != len(stored["params"]):
        described["param_names"] = [f"param{i + 1}" for i in range(len(stored["params"]))]
    return {"param_names": []} | described | stored
