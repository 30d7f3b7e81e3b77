"""`jaxwatch backfill`: joins a range, the stored results, the plan, and whoever measures."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from jaxwatch.analysis.backfill import Goal, Job, Paired, Plan, Values
from jaxwatch.analysis.halving import Gap
from jaxwatch.builds.backends import chosen_backend
from jaxwatch.builds.stretches import Stretch, oldest_first, stretches_of
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.model import Build, Comparison
from jaxwatch.project import Project
from jaxwatch.store import shards
from jaxwatch.track import machines
from jaxwatch.track.assignments import Assignment, Recorder, ThisMachine
from jaxwatch.workloads.suite import Patterns

if TYPE_CHECKING:
    from jaxwatch.track.cluster import Cluster

POOL_PREFIX = "pool"
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Budget:
    """How many commits may have results, and for how long measurements may start."""

    commits: float = math.inf
    seconds: float = math.inf

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(s|m|min|h|d)?", text.strip(), re.ASCII)
        if parts and float(parts[1]) > 0:
            if parts[2]:
                return cls(seconds=float(parts[1]) * _SECONDS[parts[2]])
            if parts[1].isdigit():
                return cls(commits=int(parts[1]))
        raise JaxwatchError(
            f"--budget {text} is neither a number of commits, such as 200, nor a time, such as "
            "90m, 8h or 2d."
        )


@dataclass(frozen=True)
class Progress:
    """Where a backfill stands after a job."""

    job: Job
    done: int
    left: int
    seconds_left: float


class Backfill:
    """Some series over a range. The plan's points are the range's stretches."""

    def __init__(
        self,
        project: Project,
        spec: str,
        patterns: Patterns,
        every: bool,
        shard: tuple[int, int] | None,
    ) -> None:
        self.project, self._every, self._shard = project, every, None
        revisions = oldest_first(project.history, spec, with_start=not every)
        self.stretches: Sequence[Stretch] = stretches_of(project.builds, revisions)
        if every:
            self.stretches = [Stretch([r], s.jaxlib) for s in self.stretches for r in s.revisions]
        self.suite = project.suite.select(patterns)
        if not self.suite.series:
            raise JaxwatchError("No benchmark matches. docs/suite.md lists them.")
        if shard:
            selection = [(series.name, series.version) for series in self.suite.series]
            whole = f"{revisions[0].label}..{revisions[-1].label}"
            whole += f" (selection {short_digest(selection, len(self.stretches))[:6]})"
            self._shard = shards.Shard(whole, number=shard[0], count=shard[1])
            self.stretches = shards.part_of(self.stretches, *shard)
        self._points = {r.commit: i for i, s in enumerate(self.stretches) for r in s.revisions}
        self._builds = [
            Build(each.revisions[0], packages={"jaxlib": each.jaxlib} if each.jaxlib else {})
            for each in self.stretches
        ]
        self._builds_by_commit = {commit: self._builds[i] for commit, i in self._points.items()}
        self._circumstances = {
            n: project.circumstances_of(b) for n, b in self.suite.benchmarks.items()
        }
        self._names = {(s.benchmark, s.version, s.params): s.name for s in self.suite.series}

    @contextlib.contextmanager
    def workers(
        self, record: Recorder, machine: str | None, scheduler: str | None
    ) -> Iterator["Cluster | ThisMachine"]:
        """A Dask cluster, or else this machine."""
        prefix = machine or POOL_PREFIX
        if scheduler:
            try:
                from jaxwatch.track.cluster import open_cluster
            except ModuleNotFoundError as error:
                raise JaxwatchError(
                    f"--scheduler needs Dask ({error}). Install it with: pip install -e '.[dask]'"
                ) from None
            with open_cluster(scheduler, self.project, prefix) as cluster:
                yield cluster
        elif self._shard:  # Each shard lands on whatever hardware is free.
            described = machines.named_after(machines.hardware(), prefix)
            yield ThisMachine(self.project, record, described)
        else:
            yield ThisMachine(self.project, record, machines.claim(self.project, machine))

    def plan(self, machine: str, budget: Budget | None) -> Plan:
        """A plan that knows what this machine has stored."""
        goal = Goal(not self._every, self._every or bool(budget), (budget or Budget()).commits)
        plan = Plan(self._builds, self.suite.series, goal)
        for commit, point in reversed(self._points.items()):  # So that a stretch's first counts.
            if values := self._values(machine, commit):
                plan.record(point, values)
        paired = self._paired(machine)
        for gap in sorted(paired, key=lambda gap: gap[0] - gap[1]):
            plan.record_pairs(gap, paired[gap])
        return plan

    def run(
        self,
        plan: Plan,
        workers: "Cluster | ThisMachine",
        seconds: float,
        show: Callable[[Progress], None],
    ) -> bool:
        """Hands out jobs, and says whether none is left. One that has begun is finished."""
        store, machine = self.project.store, workers.machine["machine"]
        self.suite.begin_run()
        store.save_benchmarks(self.suite.benchmarks)
        store.save_machine(workers.machine)
        store.add_shards(filter(None, [self._shard]))
        began, done = time.monotonic(), 0
        running: dict[tuple[tuple[str, ...], ...], Job] = {}
        while (is_in_time := time.monotonic() - began < seconds) or workers.is_measuring():
            while is_in_time and (not running or workers.has_room()) and (job := plan.take()):
                commits = tuple(self._builds[point].commit for point in job.points)
                running[commits, job.series] = job
                workers.start(Assignment(commits, job.series, workers.machine))
            if not running:
                break
            for ended in workers.collect():
                job = running.pop((ended.commits, ended.series))
                if job.purpose == "confirm":
                    low, high = job.points
                    plan.finish(job, {}, self._paired(machine).get((low, high), {}))
                else:
                    plan.finish(job, self._values(machine, ended.commits[0]), {})
                done, left, spent = done + 1, plan.jobs_left(), time.monotonic() - began
                show(Progress(job, done, left, max(0, min(left * spent / done, seconds - spent))))
        if self._shard:
            store.add_shards([replace(self._shard, has_ended=True)])
        is_short = plan.is_cut_short or (self._every and plan.touched < len(self.stretches))
        return (is_in_time or not plan.jobs_left()) and not is_short

    def _values(self, machine: str, commit: str) -> Values:
        return {
            name: reading.value
            for result in self.project.store.results(machine, commit, keep=False)
            if result.can_be_repeated and result.backend == chosen_backend()
            for entry in result.entries.values()
            for params, reading in entry.readings(self._builds_by_commit[commit])
            if (name := self._names.get((entry.name, entry.version or "", params)))
            if reading.value is not None
            or not entry.is_worth_retrying(self._circumstances[entry.name])
        }

    def _paired(self, machine: str) -> dict[Gap, Paired]:
        current = {(series.name, series.version) for series in self.suite.series}
        found: dict[Gap, dict[str, Comparison]] = {}
        for each in self.project.store.comparisons(
            machine, chosen_backend(), self._builds_by_commit
        ):
            low, high = self._points[each.base.commit], self._points[each.head.commit]
            if low < high and (each.series.name, each.series.version) in current:
                found.setdefault((low, high), {})[each.series.name] = each
        return dict(found)
