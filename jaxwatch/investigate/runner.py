"""Runs workloads on builds, each time in a fresh process."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packaging.version import Version

from jaxwatch.builds.cache.venvs import LacksWheels
from jaxwatch.builds.environments import Builds, Environment
from jaxwatch.builds.packages.index import PackageRefused
from jaxwatch.builds.packages.pythons import NoPython
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import require_room
from jaxwatch.investigate import progress
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.journal import Entry, Journal
from jaxwatch.investigate.recordings import Recordings
from jaxwatch.model import Build, Reading, Revision, Workload
from jaxwatch.probe.caller.client import Probe, measure_in_turns
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.subjects import Job, Replay, Subject
from jaxwatch.probe.tasks import MOST_REPEATED_SECONDS, REPLAYED, Task
from jaxwatch.workloads import asv_script

log = logging.getLogger(__name__)

# Each holds an imported JAX. A bisection uses three, and blame two more.
_PROBES_KEPT = 5
# In how many processes a lowered text must be the same. More, before that is called a change.
_STABLE_IN, _SCRIPT_STABLE_IN, _SURELY_STABLE_IN = 4, 2, 12


@dataclass(frozen=True)
class _Side:
    """One of the processes that run together."""

    workload: Workload
    build: Build
    copy: int  # A build may be compared with itself, and then needs a second probe.

    @property
    def key(self) -> tuple[Build, int, Job | None]:
        return self.build, self.copy, self.workload.job


@dataclass
class Experience:
    """What one command has seen so far of one subject on one build."""

    runs: int = 0
    failures: int = 0  # Of those that were checked, by running that build alone.
    longest_run: float = 0.0  # In seconds, with all of jaxwatch's own work.
    wall_time: float = 0.0  # The longest of a script, without that work.


class Runner:
    """Keeps the probes of one command. Its requirements and settings go into every build."""

    def __init__(
        self,
        builds: Builds,
        requirements: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
        on_measured: Callable[[Workload, Build, Outcome], None] = lambda *_: None,
        overrides: Sequence[str] = (),
    ) -> None:
        self.builds, self._requirements, self._settings = builds, requirements, settings or {}
        self._on_measured, self._overrides = on_measured, overrides
        # By workload: the packages that its processes took from a checkout, and from which.
        self.imported: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self.experience: dict[tuple[Subject, Build], Experience] = defaultdict(Experience)
        self.mishaps: dict[str, str] = {}  # By workload and build: a failure that was no change.
        # Whether one side's process must end before the other's starts. A TPU has one owner.
        self.takes_turns = builds.conditions.backend == "tpu"
        self._probes: dict[tuple[Build, int], Probe] = {}  # The last one used comes last.
        self._known: dict[tuple[Build, int, Job | None], Outcome] = {}
        self.journal = Journal()
        # Each comparison of two builds as it fills, for a command that is interrupted.
        self.answers: list[Answer] = []
        self.on_verdict: Callable[[Answer], None] = lambda _: None  # Before any search for causes.
        self._recalled_seconds = 0.0
        self._recordings = Recordings()
        self._whole_pairs: dict[tuple[Subject, Build, Build], dict[object, list[Outcome]]] = {}
        self._lowerings: dict[tuple[Build, int, Subject], list[str]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._probes:
            self._probes.popitem()[1].close()
        self._recordings.close()

    def now(self) -> float:
        """The clock for limits on time. What a finished command has spent counts as spent again."""
        return time.monotonic() + self._recalled_seconds * self.journal.is_finished

    def install(
        self,
        revision: Revision,
        own_settings: Mapping[str, str] | None = None,
        own_libraries: Sequence[str] = (),
    ) -> Build:
        """The build of a revision, ready to run. Raises BrokenRevision."""
        settings = tuple({**self._settings, **(own_settings or {})}.items())
        build = replace(self.builds.of(revision).requiring(self._requirements), settings=settings)
        return self.builds.install(build.overridden([*self._overrides, *own_libraries])).build

    def together(self, *builds: Build) -> list[Build]:
        """Return these builds on one CUDA and one Python: a user's own, or else the newest."""
        builds = tuple(self.builds.on_one_cuda(builds))
        pythons = {build: self.builds.install(build).python for build in builds}
        fixed = [own for build, own in pythons.items() if build.revision.kind == "environment"]
        wanted = max(fixed or pythons.values(), key=Version)
        try:
            return [
                build
                if pythons[build] == wanted or build.revision.kind == "environment"
                else self.builds.install(replace(build, python=wanted)).build
                for build in builds
            ]
        except (BrokenRevision, LacksWheels, NoPython):
            log.warning("No one Python runs them all, so a change may be Python's.")
            return list(builds)

    def install_together(self, *revisions: Revision) -> list[Build]:
        return self.together(*map(self.install, revisions))

    def measure(self, workload: Workload, *builds: Build) -> list[Outcome]:
        """Run one process on each build. What is timed runs in the order given."""
        return self._measure(_sides([workload] * len(builds), builds))

    def measure_once(self, workload: Workload, *builds: Build) -> list[Outcome]:
        """Like `measure`, but cached by build and job. It is for what hardly varies."""
        sides = _sides([workload] * len(builds), builds)
        new = [side for side in sides if side.key not in self._known]
        self._known.update(zip((side.key for side in new), self._measure(new), strict=True))
        return [self._known[side.key] for side in sides]

    def measure_again(self, workload: Workload, build: Build) -> Outcome:
        """A second outcome beside that of `measure_once`, and cached like it."""
        key = (build, -1, workload.job)
        if key not in self._known:
            (self._known[key],) = self.measure(workload, build)
        return self._known[key]

    def correct(self, remembered: Outcome, corrected: Outcome) -> None:
        """Have `measure_once` answer with another outcome from now on."""
        self._known |= {key: corrected for key, each in self._known.items() if each is remembered}

    def pair(
        self,
        workload: Workload,
        base: Build,
        head: Build,
        number: int,
        on_head: Workload | None = None,
    ) -> list[Outcome]:
        """Take one of several pairs. Who goes first alternates with their number.

        A pair of a script's whole runs is costly, so all who ask for its number share it.
        """
        order, job = -1 if number % 2 else 1, workload.job
        is_shared = job and job.task is Task.TIMED_RUN and not on_head
        taken = (
            self._whole_pairs.setdefault((workload.subject, base, head), {}) if is_shared else {}
        )
        if (key := (job, workload.timeout, number)) not in taken or not all(
            each.ran for each in taken[key]
        ):
            sides = _sides([workload, on_head or workload], [base, head])
            taken[key] = self._measure(sides[::order])[::order]
        return taken[key]

    def timed_runs(self, workload: Workload, base: Build, head: Build) -> list[list[Outcome]]:
        """All pairs of a script's timed runs that have been taken so far."""
        return list(self._whole_pairs.get((workload.subject, base, head), {}).values())

    def recording(self, workload: Workload, build: Build) -> str:
        """The folder in which a script's traced run has saved its programs, or else nothing."""
        traced = workload.doing(Task.PROGRAMS)
        (outcome,) = self.measure_once(traced, build)
        if outcome.get("recording") and not Path(outcome.get("recording")).exists():
            self.correct(outcome, outcome := self.measure(traced, build)[0])
        return str(outcome.get("recording") or "")

    def restart(self) -> None:
        """Let the next processes be forked from new parents."""
        for probe in self._probes.values():
            probe.restart()

    def _measure(self, sides: Sequence[_Side]) -> list[Outcome]:
        if sides and sides[0].workload.task is Task.STABILITY:
            return self._stability(sides)
        if sides and sides[0].workload.task in REPLAYED and sides[0].workload.subject.runs_whole:
            return self._replayed(sides)
        if self.takes_turns and len(sides) > 1:
            return [outcome for side in sides for outcome in self._measure([side])]
        outcomes: dict[_Side, Outcome] = {}
        jobs: dict[_Side, tuple[Probe, Job]] = {}
        for side in sides:
            found, job = environment_for(self.builds, side.build, side.workload), side.workload.job
            if isinstance(found, Outcome):
                outcomes[side] = found
            elif not job:
                outcomes[side] = Outcome.unsupported("this kind of workload cannot do that")
            elif job.task is Task.ASV:
                outcomes[side] = asv_script.measure(side.workload, found.interpreter)
            else:
                jobs[side] = self._probe(found, side.copy), job
        entry = self._run(jobs)
        outcomes.update(zip(jobs, entry.outcomes, strict=True))
        seconds = entry.seconds if all(each.ran for each in outcomes.values()) else 0
        for side, outcome in outcomes.items():
            self._take_note(side, outcome, seconds)
        return [outcomes[side] for side in sides]

    def _run(self, jobs: Mapping[_Side, tuple[Probe, Job]]) -> Entry:
        """Run the jobs together, unless the journal has their outcomes."""
        timeout = max((side.workload.timeout for side in jobs), default=0)
        timeout += MOST_REPEATED_SECONDS * any(s.workload.task is Task.REPEATED for s in jobs)
        # The files that such a job leaves are the point of it.
        is_kept = bool(jobs) and not any(job.saved_in for _, job in jobs.values())
        request = [(probe.interpreter, side.build, job) for side, (probe, job) in jobs.items()]
        if is_kept and (entry := self.journal.recall(request)):
            self._recalled_seconds += entry.seconds
            return entry
        start, sent = time.monotonic(), [(p, self._recorded(job)) for p, job in jobs.values()]
        outcomes = [
            replace(outcome, values=outcome.values | {"recording": job.saved_in})
            if job.task is Task.TRACED_RUN and outcome.ran
            else outcome
            for (_, job), outcome in zip(sent, measure_in_turns(sent, timeout), strict=True)
        ]
        entry = Entry(outcomes, time.monotonic() - start)
        if is_kept:
            self.journal.keep(request, entry)
        return entry

    def _recorded(self, job: Job) -> Job:
        if job.task is not Task.TRACED_RUN:
            return job
        return replace(job, saved_in=self._recordings.new_folder(self.journal.folder))

    def _replayed(self, sides: Sequence[_Side]) -> list[Outcome]:
        """Time a script's programs without the script, or within it where that fails."""
        folders = [self.recording(side.workload, side.build) for side in sides]
        if all(folders):
            outcomes = self._measure(
                [
                    replace(side, workload=replace(side.workload, subject=Replay(folder)))
                    for side, folder in zip(sides, folders, strict=True)
                ]
            )
            if all(each.ran for each in outcomes):
                return outcomes
        whole = (side.workload.doing(Task.TIMED_RUN, side.workload.programs) for side in sides)
        return self._measure([replace(s, workload=w) for s, w in zip(sides, whole, strict=True)])

    def _take_note(self, side: _Side, outcome: Outcome, seconds: float) -> None:
        workload, seen = side.workload, self.experience[side.workload.subject, side.build]
        seen.runs += 1
        if workload.task is workload.task_of_series(Task.EXACT):
            progress.ran(seconds)
        seen.longest_run = max(seen.longest_run, seconds)
        seen.wall_time = max(seen.wall_time, outcome.get("wall_time") or 0)
        if (digest := outcome.get("lowering_digest")) and not outcome.get("stopped_after"):
            self._lowerings[side.build, side.copy, workload.subject].append(digest)
        if outcome.ran and workload.task is not Task.IMPORT:
            self.imported[workload.name].update((outcome.get("imported") or {}).items())
        if outcome.failure:
            require_no_trouble_of_ours(self.builds, side.build, workload)
        self._on_measured(workload, side.build, outcome)

    def _stability(self, sides: Sequence[_Side]) -> list[Outcome]:
        """Whether the lowered text varies, by the processes so far and as many more as needed."""
        seen = {s: self._lowerings[s.build, s.copy, s.workload.subject] for s in sides}
        without_text: set[_Side] = set()
        while True:
            stable = [side for side in sides if len(set(seen[side])) < 2]
            enough = _STABLE_IN if len(stable) == len(sides) > 1 else _SURELY_STABLE_IN
            if sides[0].workload.subject.runs_whole and enough == _STABLE_IN:
                enough = _SCRIPT_STABLE_IN
            if not (due := [s for s in stable if len(seen[s]) < enough and s not in without_text]):
                return [
                    Outcome(
                        {} if s in without_text else {"unstable_lowering": int(s not in stable)}
                    )
                    for s in sides
                ]
            lowering = [replace(s, workload=s.workload.doing(Task.LOWERING_DIGEST)) for s in due]
            for side, outcome in zip(due, self._measure(lowering), strict=True):
                if not outcome.get("lowering_digest") or outcome.get("stopped_after"):
                    without_text.add(side)

    def _probe(self, environment: Environment, copy: int) -> Probe:
        key = (environment.build, copy)
        is_open = key in self._probes
        self._probes[key] = self._probes.pop(key) if is_open else Probe(environment.interpreter)
        for idle in list(self._probes)[:-_PROBES_KEPT]:
            self._probes.pop(idle).close()
        return self._probes[key]


def environment_for(builds: Builds, build: Build, workload: Workload) -> Environment | Outcome:
    """The build with the workload's own libraries, or the failure if they cannot be had."""
    try:
        return builds.install(build.requiring(workload.requirements))
    except (BrokenRevision, PackageRefused) as error:
        return Outcome.failed("error", str(error))


def require_no_trouble_of_ours(builds: Builds, build: Build, workload: Workload) -> None:
    """Raise where a workload's failure may come from a full disk or a damaged cache."""
    require_room()
    if isinstance(found := environment_for(builds, build, workload), Environment):
        found.require_intact()


def reading_in(outcome: Outcome, name: str, build: Build) -> Reading:
    return Reading(
        build, outcome.get(name) if outcome.ran else None, outcome.failure, outcome.reason
    )


def _sides(workloads: Sequence[Workload], builds: Sequence[Build]) -> list[_Side]:
    return [
        _Side(workload, build, builds[:index].count(build))
        for index, (workload, build) in enumerate(zip(workloads, builds, strict=True))
    ]
