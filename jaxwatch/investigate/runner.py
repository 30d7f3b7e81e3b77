"""Runs workloads on builds, each time in a fresh process."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Self

from packaging.version import Version

from jaxwatch.builds.cache.venvs import LacksWheels
from jaxwatch.builds.environments import Builds, Environment
from jaxwatch.builds.packages.index import PackageRefused
from jaxwatch.builds.packages.pythons import NoPython
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import require_room
from jaxwatch.metrics import RUN_TIME
from jaxwatch.model import Build, Reading, Revision, Workload
from jaxwatch.probe.client import Outcome, Probe, ProbeFailure, Values, measure_in_turns
from jaxwatch.workloads import asv_script

log = logging.getLogger(__name__)

# Each holds an imported JAX. A bisection uses three, and blame two more.
_PROBES_KEPT = 5

# A build, and which of its places in one call this is: it may be compared with itself.
_Side = tuple[Build, int]
# In how many processes a lowered text must be the same. More, before that is called a change.
_STABLE_IN, _SURELY_STABLE_IN = 4, 12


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
        self._on_measured, self._overrides = on_measured, overrides
        # By workload: the packages that its processes took from a checkout, and from which.
        self.imported: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self.builds, self._requirements, self._settings = builds, requirements, settings or {}
        self._probes: dict[_Side, Probe] = {}  # The last one used comes last.
        self._known: dict[tuple[_Side, str, str], Outcome] = {}
        self._lowerings: dict[tuple[_Side, str], list[str]] = defaultdict(list)  # By process.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._probes:
            self._probes.popitem()[1].close()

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
        """One process on each build. What is timed runs in the order given."""
        return self._measure(workload, _sides(builds))

    def measure_once(self, workload: Workload, *builds: Build) -> list[Outcome]:
        """For what hardly varies: a build that has measured this already answers from memory."""
        keys = {side: (side, repr(workload.case), workload.task) for side in _sides(builds)}
        new = [side for side, key in keys.items() if key not in self._known]
        for side, outcome in zip(new, self._measure(workload, new), strict=True):
            self._known[keys[side]] = outcome
        return [self._known[key] for key in keys.values()]

    def pair(self, workload: Workload, base: Build, head: Build, number: int) -> list[Outcome]:
        """One of several pairs. Who goes first alternates with their number."""
        order = -1 if number % 2 else 1
        return self._measure(workload, _sides([base, head])[::order])[::order]

    def restart(self) -> None:
        """Lets the next processes be forked from new parents."""
        for probe in self._probes.values():
            probe.restart()

    def _measure(self, workload: Workload, sides: Sequence[_Side]) -> list[Outcome]:
        if workload.task == "stability":
            return self._stability(workload, sides)
        outcomes: dict[_Side, Outcome] = {}
        probes = {}
        for side in sides:
            found = environment_for(self.builds, side[0], workload)
            if isinstance(found, ProbeFailure):
                outcomes[side] = found
            elif workload.task in asv_script.PLAIN_TASKS:
                outcomes[side] = asv_script.measure(workload, found.interpreter)
            else:
                probes[side] = self._probe(found, side[1])
        case, task, timeout = workload.case, workload.task, workload.timeout
        if task.endswith("timings"):
            timed = [s for s in workload.series if s.metric is RUN_TIME and not s.is_loop]
            case = replace(case, programs=[s.program for s in timed if s.program])
        answers = measure_in_turns(list(probes.values()), case, task, timeout)
        outcomes.update(zip(probes, answers, strict=True))
        for side, outcome in outcomes.items():
            build = side[0]
            if not case.artifact and (digest := values_in(outcome).get("lowering_digest")):
                self._lowerings[side, repr(workload.case)].append(digest)
            if isinstance(outcome, dict) and task != "import":
                self.imported[workload.name].update(outcome.get("imported", {}).items())
            if isinstance(outcome, ProbeFailure):
                require_no_trouble_of_ours(self.builds, build, workload)
            self._on_measured(workload, build, outcome)
        return [outcomes[side] for side in sides]

    def _stability(self, workload: Workload, sides: Sequence[_Side]) -> list[Outcome]:
        """Whether the lowered text varies, by the processes so far and as many more as needed."""
        part = replace(workload, task="timings" if workload.case.is_script else "lowering_digest")
        seen = {side: self._lowerings[side, repr(workload.case)] for side in sides}
        failed: dict[_Side, Outcome] = {}
        while True:
            stable = [side for side in sides if len(set(seen[side])) < 2]
            enough = _STABLE_IN if len(stable) == len(sides) > 1 else _SURELY_STABLE_IN
            if not (due := [s for s in stable if len(seen[s]) < enough and s not in failed]):
                found = {side: {"unstable_lowering": int(side not in stable)} for side in sides}
                return [failed.get(side, found[side]) for side in sides]
            for side, outcome in zip(due, self._measure(part, due), strict=True):
                if "lowering_digest" not in values_in(outcome):
                    failed[side] = {}

    def _probe(self, environment: Environment, place: int) -> Probe:
        key = (environment.build, place)
        is_open = key in self._probes
        self._probes[key] = self._probes.pop(key) if is_open else Probe(environment.interpreter)
        for idle in list(self._probes)[:-_PROBES_KEPT]:
            self._probes.pop(idle).close()
        return self._probes[key]


def environment_for(builds: Builds, build: Build, workload: Workload) -> Environment | ProbeFailure:
    """The build with the workload's own libraries. Where they cannot be had, it fails alone."""
    try:
        return builds.install(build.requiring(workload.requirements))
    except (BrokenRevision, PackageRefused) as error:
        return ProbeFailure("error", str(error))


def require_no_trouble_of_ours(builds: Builds, build: Build, workload: Workload) -> None:
    """Raises where a workload's failure may come from a full disk or a damaged cache."""
    require_room()
    if isinstance(found := environment_for(builds, build, workload), Environment):
        found.require_intact()


def reading_in(outcome: Outcome, name: str, build: Build) -> Reading:
    if isinstance(outcome, dict):
        return Reading(build, outcome.get(name))
    failure = outcome.kind if isinstance(outcome, ProbeFailure) else None
    return Reading(build, None, failure, str(outcome))


def value_in(outcome: Outcome, name: str) -> float | None:
    """Also where only a later stage failed."""
    return values_in(outcome).get(name)


def values_in(outcome: Outcome) -> Values:
    if isinstance(outcome, dict):
        return outcome
    return outcome.values if isinstance(outcome, ProbeFailure) else {}


def _sides(builds: Sequence[Build]) -> list[_Side]:
    return [(build, builds[:index].count(build)) for index, build in enumerate(builds)]
