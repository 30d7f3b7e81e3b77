"""`jaxwatch backfill`: joins a range, the stored results, the plan, and whoever measures."""

import contextlib
import itertools
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from jaxwatch.analysis.backfill import Goal, Job, Plan
from jaxwatch.analysis.halving import Gap
from jaxwatch.analysis.links import Link
from jaxwatch.builds.releases.backends import chosen_backend
from jaxwatch.builds.revisions import spans
from jaxwatch.builds.revisions.stretches import Stretch, oldest_first, stretches_of
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.model import Build, Cause, Comparison, Line
from jaxwatch.project import Project
from jaxwatch.store import shards
from jaxwatch.store.results import Result
from jaxwatch.track import machines
from jaxwatch.track.assignments import Assignment, ThisMachine
from jaxwatch.track.confirm import Record
from jaxwatch.track.neighbours import shared_results
from jaxwatch.track.pairs import Pairing, Pairs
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
        self._series = {series.name: series for series in self.suite.series}
        self._places = project.history.places() if revisions[0].line is Line.UPSTREAM else {}
        self._failure_digests = {
            n: project.failure_digest_of(b) for n, b in self.suite.benchmarks.items()
        }
        self._names = {(s.benchmark, s.version, s.params): s.name for s in self.suite.series}

    @contextlib.contextmanager
    def workers(
        self, machine: str | None, scheduler: str | None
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
            yield ThisMachine(self.project, described)
        else:
            yield ThisMachine(self.project, machines.claim(self.project, machine))

    def plan(self, machine: machines.Description, budget: Budget | None) -> Plan:
        """A plan that knows what the shared record holds for this machine's architecture."""
        goal = Goal(not self._every, self._every or bool(budget), (budget or Budget()).commits)
        plan = Plan(self._builds, self.suite.series, goal)
        for result in shared_results(self.project, machine["arch"]):
            if result.commit in self._points:
                values = self._values(result).items()
                plan.record(self._points[result.commit], {n: v for n, v in values if v is None})
        paired: dict[Gap, dict[str, Comparison]] = defaultdict(dict)
        for timeline in Record(self.project, self.suite, machine, self._points).timelines():
            for row in timeline.rows:
                name, levels = row.series.name, row.levels
                points = [self._points[build.commit] for build in levels.points]
                for at in reversed(range(len(points))):  # So that a stretch's first counts.
                    if levels.is_on_scale[at]:
                        plan.record(points[at], {name: float(levels.values[at])})
                for low, high in levels.edges():
                    if points[low] < points[high]:
                        paired[points[low], points[high]][name] = levels.between(low, high)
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
        """By commit, where a search has ended at a merge or a jaxlib switch. Measured here."""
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
        """Gives the plan each value by its ratio to the partner's, whichever machine took that."""
        machine, point = ended.machine["machine"], job.points[-1]
        pairs, values = Pairs(self.project, machine), {}
        for result in self.project.store.results(machine, ended.commit) if ended.commit else ():
            if result.can_be_repeated and result.backend == chosen_backend():
                values = self._values(result)
        paired: dict[Gap, dict[str, Comparison]] = {}
        for pairing in ended.pairings:
            gap = low, high = self._points[pairing.base], self._points[pairing.head]
            partner = high if low == point else low
            stored = pairs.exact_values(self.suite, self._builds[partner].revision)
            for name in pairing.series:
                link = pairs.latest(self._series[name], pairing.base, pairing.head)
                if link:
                    paired.setdefault(gap, {})[name] = link.comparison(
                        self._series[name], self._builds[low], self._builds[high]
                    )
                if (own := values.get(name)) is not None:
                    sides = _sides(link, partner == low) or (stored.get(name), own)
                    values[name] = _beside(plan.value(name, partner), *sides)
        plan.finish(job, values, paired.get((job.points[0], point), {}))
        for gap in paired if ended.commit else ():
            plan.record_pairs(gap, paired[gap])

    def _values(self, result: Result) -> dict[str, float | None]:
        """None for a skip, and for a failure that would only happen again."""
        return {
            name: reading.value
            for entry in result.entries.values()
            for params, reading in entry.readings(self._builds[self._points[result.commit]])
            if (name := self._names.get((entry.name, entry.version or "", params)))
            if not reading.failure or entry.failure_digest == self._failure_digests[entry.name]
        }


def _sides(link: Link | None, is_partner_first: bool) -> tuple[float, float] | None:
    """The partner's value and the new one, in the ratio that was found."""
    if not link:
        return None
    both = link.before, link.before * link.ratio if link.interval else link.after
    return both if is_partner_first else (both[1], both[0])


def _beside(known: float, partners: float | None, own: float) -> float | None:
    """A machine's value on the plan's scale, on which its partner has the value `known`."""
    if partners is None:
        return None
    return own * known / partners if known and partners and known != partners else own
