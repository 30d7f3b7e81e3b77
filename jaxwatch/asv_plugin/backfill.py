"""`jaxwatch backfill`: joins a range, the stored results, the plan, and whoever measures."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from asv.benchmarks import Benchmarks

from jaxwatch.analysis.backfill import Goal, Job, Plan, Values, Verdicts
from jaxwatch.analysis.gaps import Gap
from jaxwatch.asv_plugin import confirmations, machine, orders, result_files, shards, suite
from jaxwatch.asv_plugin.machine import Description
from jaxwatch.asv_plugin.orders import Order
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.result_files import DamagedFile
from jaxwatch.asv_plugin.storage import write_json
from jaxwatch.builds.backends import chosen_backend
from jaxwatch.builds.variants import Variant, oldest_first, variants_of
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.investigate.backfill import Budget, work_off
from jaxwatch.report import backfill as report

log = logging.getLogger(__name__)

POOL_PREFIX = "pool"


@dataclass(frozen=True)
class Request:
    range: str
    bench: Sequence[str] | None = None
    machine: str | None = None
    budget: Budget | None = None
    every: bool = False
    shard: tuple[int, int] | None = None
    scheduler: str | None = None


class Measurer(Protocol):
    machine: Description

    def has_room(self) -> bool: ...

    def start(self, order: Order) -> None: ...

    def collect(self) -> list[Order]:
        """The orders whose results are stored now. It may wait a moment."""

    def is_measuring(self) -> bool: ...


def backfill(conf: Any, request: Request) -> report.Summary:
    revisions = oldest_first(history(), request.range, with_start=not request.every)
    variants: Sequence[Variant] = variants_of(history(), revisions)
    if request.every:
        variants = [Variant([each], v.jaxlib) for v in variants for each in v.revisions]
    benchmarks = suite.discover(conf, request.bench)
    if not benchmarks:
        raise JaxwatchError("No benchmark matches. docs/suite.md lists them.")
    shard = None
    if request.shard:
        selection = [(s.name, s.benchmark["version"]) for s in suite.selected_series(benchmarks)]
        whole = f"{revisions[0].label}..{revisions[-1].label}"
        whole += f" (selection {short_digest(selection, len(variants))[:6]})"
        shard = shards.Shard(whole, number=request.shard[0], count=request.shard[1])
        variants = shards.part_of(variants, *request.shard)

    budget = request.budget or Budget()
    goal = Goal(not request.every, request.every or bool(request.budget), budget.commits)
    with _measurer(conf, benchmarks, request) as measurer:
        name = measurer.machine["machine"]
        benchmarks.save()
        write_json(f"{conf.results_dir}/{name}/machine.json", measurer.machine, api_version=1)
        shards.add(Path(conf.results_dir), filter(None, [shard]))
        work = Work(conf, benchmarks, variants, measurer)
        plan = work.plan(goal)
        log.info("%s", report.opening(variants, len(work.series), plan.touched, name))
        is_in_time = work_off(
            plan, work, budget.seconds, lambda now: log.info("%s", report.progress(now, variants))
        )
    if shard:
        shards.add(Path(conf.results_dir), [dataclasses.replace(shard, has_ended=True)])
    units = {name: series.benchmark["unit"] for name, series in work.series.items()}
    subject = history().git(revisions[0].line).subject
    is_short = plan.is_cut_short or (request.every and plan.touched < len(variants))
    is_complete = is_in_time and not is_short
    return report.Summary(variants, list(plan.changes()), units, subject, plan.touched, is_complete)


class Work:
    """Turns a plan's points into commits, and stored results back into values."""

    def __init__(
        self, conf: Any, benchmarks: Benchmarks, variants: Sequence[Variant], measurer: Measurer
    ) -> None:
        self._variants, self._measurer = variants, measurer
        self._folder = Path(conf.results_dir, measurer.machine["machine"])
        self._env_name = orders.environment_of(conf).name
        self._points = {
            r.commit: i for i, variant in enumerate(variants) for r in variant.revisions
        }
        self._jobs: dict[tuple[tuple[str, ...], ...], Job] = {}
        self.series = {series.name: series for series in suite.selected_series(benchmarks)}
        self._names: dict[tuple[str, str], dict[tuple[str, ...], str]] = {}
        for name, series in self.series.items():
            key = (series.benchmark["name"], series.benchmark["version"])
            self._names.setdefault(key, {})[series.params] = name
        self.has_room, self.is_measuring = measurer.has_room, measurer.is_measuring

    def plan(self, goal: Goal) -> Plan:
        metrics = {name: series.metric for name, series in self.series.items()}
        plan = Plan([variant.jaxlib for variant in self._variants], metrics, goal)
        stored = {path.name[:8] for path in result_files.in_folder(self._folder)}
        for commit, point in reversed(self._points.items()):  # So that a variant's first counts.
            if commit[:8] in stored:
                plan.record(point, self._values(commit))
        verdicts = self._verdicts()
        for gap in sorted(verdicts, key=lambda gap: gap[0] - gap[1]):
            plan.record_verdicts(gap, verdicts[gap])
        return plan

    def start(self, job: Job) -> None:
        commits = tuple(self._variants[point].revisions[0].commit for point in job.points)
        self._jobs[commits, job.series] = job
        self._measurer.start(Order(commits, job.series, self._measurer.machine))

    def collect(self) -> Iterator[tuple[Job, Values, Verdicts]]:
        for order in self._measurer.collect():
            job = self._jobs.pop((order.commits, order.series))
            if job.purpose == "confirm":
                yield job, {}, self._verdicts().get((job.points[0], job.points[1]), {})
            else:
                yield job, self._values(order.commits[0]), {}

    def _values(self, commit: str) -> Values:
        _, content = result_files.locate(self._folder, commit, self._env_name)
        if isinstance(content, DamagedFile):
            log.warning("%s", content)
        if not isinstance(content, dict):
            return {}
        values = {}
        for benchmark, row in result_files.rows_of(content).items():
            if names := self._names.get((benchmark, row.get("version", ""))):
                for index, params in result_files.measured_cells(content, benchmark, row):
                    if params in names:
                        values[names[params]] = row["result"][index] if row["result"] else None
        return values

    def _verdicts(self) -> dict[Gap, dict[str, tuple[float, float] | None]]:
        found: dict[Gap, dict[str, tuple[float, float] | None]] = {}
        for each in confirmations.read(self._folder):
            finding, series = each.finding, self.series.get(each.finding.benchmark)
            low, high = (self._points.get(commit, -1) for commit in (each.before, each.after))
            is_current = series and series.benchmark["version"] == each.version
            if is_current and each.backend == chosen_backend() and 0 <= low < high:
                values = None
                if finding.kind in ("regression", "improvement"):
                    values = (finding.before or 0.0, finding.after or 0.0)
                found.setdefault((low, high), {})[finding.benchmark] = values
        return found


class ThisMachine:
    def __init__(self, conf: Any, benchmarks: Benchmarks, described: Description) -> None:
        self._conf, self._benchmarks, self.machine = conf, benchmarks, described
        self._orders: list[Order] = []

    def has_room(self) -> bool:
        return not self._orders

    def is_measuring(self) -> bool:
        return bool(self._orders)

    def start(self, order: Order) -> None:
        self._orders.append(order)

    def collect(self) -> list[Order]:
        orders.carry_out(self._conf, self._benchmarks, order := self._orders.pop())
        return [order]


@contextlib.contextmanager
def _measurer(conf: Any, benchmarks: Benchmarks, request: Request) -> Iterator[Measurer]:
    prefix = request.machine or POOL_PREFIX
    if request.scheduler:
        try:
            from jaxwatch.asv_plugin.cluster import open_cluster
        except ModuleNotFoundError as error:
            raise JaxwatchError(
                f"--scheduler needs Dask ({error}). Install it with: pip install -e '.[dask]'"
            ) from None
        with open_cluster(request.scheduler, conf, benchmarks, prefix) as cluster:
            yield cluster
    elif request.shard:  # Each shard lands on whatever hardware is free.
        yield ThisMachine(conf, benchmarks, machine.named_after(machine.hardware(), prefix))
    else:
        yield ThisMachine(conf, benchmarks, machine.claim(conf, request.machine))
