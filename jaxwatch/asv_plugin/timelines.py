"""Turns the result files into timelines, with a frozen row for each earlier benchmark version."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.analysis.changes import SeriesHistory, phase_of
from jaxwatch.analysis.steps import JudgedStep, Record, Step, find_steps
from jaxwatch.analysis.timeline import Column, Row, Timeline
from jaxwatch.asv_plugin.archive import Archive, Definition, StoredFile, StoredRecord, keys_of
from jaxwatch.asv_plugin.drift import drift_in
from jaxwatch.asv_plugin.machine import is_unsteady
from jaxwatch.asv_plugin.repo import times_and_subjects
from jaxwatch.asv_plugin.steps import StoredSteps
from jaxwatch.asv_plugin.storage import DESCRIBING, in_order
from jaxwatch.asv_plugin.suite import Series, series_of
from jaxwatch.builds.revisions import Line, Revision

Suite = dict[str, Definition]
Verdicts = dict[tuple[str, ...], JudgedStep]

_KINDS_BY_PREFIX = {
    "time": ("time", "seconds"),
    "timeraw": ("time", "seconds"),
    "peakmem": ("peakmemory", "bytes"),
    "mem": ("memory", "bytes"),
}


def timelines(conf: Any, archive: Archive, among: Collection[str]) -> list[Timeline]:
    """Releases first, and on each line the fullest timeline first."""
    suites = _suites(dict(Benchmarks.load(conf)), archive)
    by_place: dict[tuple[str, str], dict[str, StoredFile]] = defaultdict(dict)
    for file in archive.files:
        if file.commit in among:
            by_place[file.machine, file.environment][file.commit] = file
    verdicts = {
        machine: [_verdicts(conf, suite, machine, among) for suite in suites]
        for machine in {machine for machine, _ in by_place}
    }
    found = []
    for line in Line:
        for (machine, environment), stored in sorted(
            by_place.items(), key=lambda item: (-len(item[1]), item[0])
        ):
            if not (revisions := in_order(line, stored)):
                continue
            files = [stored[revision.commit] for revision in revisions]
            is_steady = not is_unsteady(conf, machine)
            hardware = list({str(file.hardware): file.hardware for file in files}.values())
            columns = _columns(line, revisions, files)
            rows = list(_rows(revisions, files, suites, verdicts[machine], is_steady))
            place = (machine, environment, files[0].backend, line.value)
            found.append(Timeline(*place, is_steady, hardware, columns, rows, drift_in(files)))
    return found


def _suites(today: Suite, archive: Archive) -> list[Suite]:
    """Today's suite, then each benchmark's last other version, then the one before, and so on."""
    earlier: dict[str, list[Definition]] = defaultdict(list)
    for stored in sorted(archive.definitions.values(), key=lambda each: -each["started_at"]):
        current = today.get(stored["name"], {})
        if stored["version"] != current.get("version"):
            earlier[stored["name"]].append(_described(stored, current))
    ages = itertools.zip_longest(*earlier.values())
    return [today, *({each["name"]: each for each in age if each} for age in ages)]


def _described(stored: Definition, current: Definition) -> Definition:
    """A file that plain asv wrote has no description. The name still tells the kind."""
    if "unit" in stored:
        return stored
    prefix = stored["name"].rpartition(".")[2].partition("_")[0]
    kind, unit = _KINDS_BY_PREFIX.get(prefix, ("track", "unit"))
    described = {"type": kind, "unit": unit} | {k: current[k] for k in DESCRIBING if k in current}
    if len(described.get("param_names", "")) != len(stored["params"]):
        described["param_names"] = [f"param{i + 1}" for i in range(len(stored["params"]))]
    return {"param_names": []} | described | stored


def _verdicts(conf: Any, suite: Suite, machine: str, among: Collection[str]) -> Verdicts:
    steps = StoredSteps(conf, Benchmarks(conf, suite.values()), machine).judged(among)
    return {_identity(each.step): each for each in steps if each.confirmation or each.blame}


def _identity(step: Step) -> tuple[str, ...]:
    assert isinstance(step.after, StoredRecord)
    return step.after.environment, step.before.commit, step.after.commit, step.benchmark


def _columns(line: Line, revisions: list[Revision], files: list[StoredFile]) -> list[Column]:
    described = times_and_subjects(line, [revision.commit for revision in revisions])
    columns = []
    for revision, file in zip(revisions, files, strict=True):
        time, subject = described[revision.commit]
        names = (revision.commit, revision.label, revision.name)
        subject = "" if revision.release else subject
        columns.append(Column(*names, subject, time, file.packages, file.install_failure))
    return columns


def _rows(
    revisions: list[Revision],
    files: list[StoredFile],
    suites: list[Suite],
    verdicts: list[Verdicts],
    is_steady: bool,
) -> Iterator[Row]:
    names_today = {name for name, _ in keys_of(suites[0])}
    for age, suite in enumerate(suites):
        keys = keys_of(suite)
        records = [file.record(r, keys) for r, file in zip(revisions, files, strict=True)]
        records = [record for record in records if record.values]
        all_series = [series for _, each in sorted(suite.items()) for series in series_of(each)]
        timings = _timings_by_case(all_series)
        for series in all_series:
            name, benchmark = series.name, series.benchmark
            values = {r.commit: r.values[name] for r in records if name in r.values}
            if not values:
                continue
            steps = _judged_steps(records, series, verdicts[age])
            history = SeriesHistory(
                records, name, series.metric, benchmark["unit"], steps, is_steady
            )
            siblings = timings[_case(series)] if series.metric == "first_call_time" else {}
            key = (benchmark["name"], benchmark["version"])
            yield Row(
                name=name,
                benchmark=benchmark["name"],
                version=benchmark["version"],
                title=_title(benchmark),
                params=list(zip(benchmark["param_names"], series.params, strict=True)),
                metric=series.metric,
                unit=benchmark["unit"],
                age=age,
                is_in_suite=name in names_today,
                values=values,
                failures={f.commit: f.failures[key] for f in files if key in f.failures},
                changes=[(c, phase_of(c.judged, siblings)) for c in history.changes()],
            )


def _judged_steps(records: Sequence[Record], series: Series, known: Verdicts) -> list[JudgedStep]:
    return [
        dataclasses.replace(known[_identity(step)], step=step)
        if _identity(step) in known
        else JudgedStep(step, series.benchmark["unit"], None)
        for step in find_steps(records, series.name, series.metric)
    ]


def _timings_by_case(all_series: list[Series]) -> dict[str, dict[str, str]]:
    timings: dict[str, dict[str, str]] = defaultdict(dict)
    for series in all_series:
        if series.benchmark["unit"] == "seconds":
            timings[_case(series)][series.metric] = series.name
    return timings


def _case(series: Series) -> str:
    return series.with_params(series.benchmark["name"].rpartition(".")[0])


def _title(benchmark: Definition) -> str:
    """The probe's methods are named for their metric. Any other method's name is needed."""
    parts = benchmark["name"].split(".")
    shortened = parts[-2:-1] if "metric" in benchmark else parts[-2:]
    return benchmark.get("pretty_name") or ".".join(shortened or parts)
