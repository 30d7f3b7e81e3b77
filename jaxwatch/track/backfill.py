"""`jaxwatch backfill`: joins a range, the stored results, the plan, and whoever measures."""

import contextlib
import itertools
import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from jaxwatch.analysis.backfill import Goal, Job, Plan
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.builds.revisions import spans
from jaxwatch.builds.revisions.stretches import Stretch, oldest_first, stretches_of
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.model import Build, Cause, Line
from jaxwatch.project import Project
from jaxwatch.store import shards
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import histories
from jaxwatch.track import machines
from jaxwatch.track.assignments import Assignment, ThisMachine
from jaxwatch.track.confirm import Record
from jaxwatch.track.neighbours import shared_results
from jaxwatch.track.pairs import Pairing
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
    """Measures some series over a range. Each of its stretches is one point of the plan."""

    def __init__(
        self,
        project: Project,
        spec: str,
        patterns: Patterns,
        every: bool,
        shard: tuple[int, int] | None,
    ) -> None:
        self.project, self._every, self._shard = project, every, None
        revisions = oldest_first(project.history, spec)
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
        self._results: dict[tuple[str, str], Result] = {}  # Those of the builds, by machine too.
        self._places = project.history.places() if revisions[0].line is Line.UPSTREAM else {}
        self._failure_digests = {
            n: project.failure_digest_of(b) for n, b in self.suite.benchmarks.items()
        }
        self._names = {(s.benchmark, s.version, s.params): s.name for s in self.suite.series}

    @contextlib.contextmanager
    def workers(
        self, machine: str | None, scheduler: str | None
    ) -> Iterator["Cluster | ThisMachine"]:
        """Open whoever measures: a Dask cluster, or else this machine."""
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
            yield ThisMachine(self.project, described)
        else:
            yield ThisMachine(self.project, machines.claim(self.project, machine))

    def plan(self, machine: machines.Description, budget: Budget | None) -> Plan:
        """Return a plan that knows what the shared record holds for this machine's architecture."""
        stored = list(shared_results(self.project, machine["arch"]))
        measured = {result.commit for result in stored}
        for point, stretch in enumerate(self.stretches):  # Any of its commits can stand for it.
            if found := next((each for each in stretch.revisions if each.commit in measured), None):
                self._builds[point] = replace(self._builds[point], revision=found)
        goal = Goal(not self._every, self._every or bool(budget), (budget or Budget()).commits)
        plan = Plan(self._builds, self._names.values(), goal, self._histories)
        commits = {build.commit for build in self._builds}
        for result in (each for each in stored if each.commit in commits):
            self._results[result.machine, result.commit] = result
            plan.note_tried(self._points[result.commit], self._tried_in(result))
        return plan

    def run(
        self,
        plan: Plan,
        workers: "Cluster | ThisMachine",
        seconds: float,
        show: Callable[[Progress], None],
    ) -> bool:
        """Hand out jobs for that many seconds, finish them, and return whether none is left."""
        store, numbers = self.project.store, itertools.count()
        self.suite.begin_run()
        store.save_benchmarks(self.suite.benchmarks)
        store.add_shards(filter(None, [self._shard]))
        began, done = time.monotonic(), 0
        running: dict[int, Job] = {}
        while (is_in_time := time.monotonic() - began < seconds) or workers.is_measuring():
            while is_in_time and (not running or workers.has_room()) and (job := plan.take()):
                running[number := next(numbers)] = job
                workers.start(self._assignment(number, job, plan))
            if not running:
                break
            for ended in workers.collect():
                self._finish(plan, job := running.pop(ended.number), ended)
                done, left, spent = done + 1, plan.jobs_left(), time.monotonic() - began
                show(Progress(job, done, left, max(0, min(left * spent / done, seconds - spent))))
        if self._shard:
            store.add_shards([replace(self._shard, has_ended=True)])
        is_short = plan.is_cut_short or (self._every and plan.touched < len(self.stretches))
        return (is_in_time or not plan.jobs_left()) and not is_short

    def find_causes(self, plan: Plan, machine: machines.Description) -> dict[str, Cause]:
        """Find the cause wherever a search ended at a merge or a jaxlib switch, by commit."""
        history, names, ends = self.project.history, set(), set()
        for (low, high), change in plan.changes():
            base, head = (self._builds[point] for point in (low, high))
            if high - low == 1 and (
                base.jaxlib != head.jaxlib
                or spans.merged_branch(history, base.revision, head.revision)
            ):
                names.add(change.series.name)
                ends |= {base.commit, head.commit}
        if not ends:
            return {}
        record = Record(self.project, self.suite.only(names), machine, ends)
        record.blame(
            lambda step: self._points[step.head.commit] - self._points[step.base.commit] == 1
        )
        largest_last = sorted(record.differences(), key=lambda s: (bool(s.cause.commit), s.size))
        return {step.head.commit: step.cause for step in largest_last if step.cause.evidence}

    def _assignment(self, number: int, job: Job, plan: Plan) -> Assignment:
        point, pairings = job.points[-1], []
        for partner, names in plan.partners(job).items():
            base, head = (self._builds[each].commit for each in sorted((partner, point)))
            pairings.append(Pairing(base, head, tuple(names)))
        commit = None if job.purpose == "confirm" else self._builds[point].commit
        return Assignment(
            number, tuple(pairings), commit, job.series, self._places.get(commit or "")
        )

    def _finish(self, plan: Plan, job: Job, ended: Assignment) -> None:
        machine, tried = ended.machine["machine"], {}
        for result in self.project.store.results(machine, ended.commit) if ended.commit else ():
            if result.can_be_repeated and result.backend == self.project.conditions.backend:
                self._results[machine, result.commit], tried = result, self._tried_in(result)
        plan.finish(job, {name for name, has_value in tried.items() if has_value})

    def _histories(self, names: Collection[str]) -> dict[str, SeriesHistory]:
        project, results = self.project, list(self._results.values())
        builds = [
            self._builds[point] for point in sorted({self._points[r.commit] for r in results})
        ]
        benchmarks = self.suite.benchmarks
        return histories(project.store, builds, results, benchmarks, project.is_steady, set(names))

    def _tried_in(self, result: Result) -> dict[str, bool]:
        """Return whether each series has a value there. A failure that may be over is left out."""
        return {
            name: reading.value is not None
            for entry in result.entries.values()
            for params, reading in entry.readings(self._builds[self._points[result.commit]])
            if (name := self._names.get((entry.name, entry.version or "", params)))
            if not reading.failure or entry.failure_digest == self._failure_digests[entry.name]
        }
