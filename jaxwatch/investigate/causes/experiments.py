"""Pairs of builds that differ in only one layer, for blame. Each is prepared at most once."""

import base64
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxwatch.analysis.conclusion import FELT
from jaxwatch.builds.cache.venvs import LacksWheels
from jaxwatch.builds.revisions.stretches import around_the_switch
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.programs import MOST_PROGRAMS, series_of_program
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.survey import Survey
from jaxwatch.investigate.trial import NO_TIME, Trial
from jaxwatch.metrics import CALLS, FIRST_CALL, OF_A_PROGRAM, RUN_TIME, STATUS, Threshold
from jaxwatch.model import Build, Comparison, Workload
from jaxwatch.probe.subjects import Exported, Replay
from jaxwatch.probe.tasks import Task

_FEWEST_PAIRS, _FEWEST_PAIRS_IF_PLAIN = 5, 3


@dataclass(frozen=True)
class Experiment:
    """A trial of two builds, between which one thing is exchanged."""

    exchanged: Literal["jax", "jaxlib", "library"]
    description: str
    trial: Trial
    # Whether all else is exchanged between the two, so that no change blames the other layer.
    is_complete: bool = True


class Experiments:
    """On one workload between two builds. `obstacles` says why some could not be made.

    A script's timed runs may take `script_seconds` in all, by the script's own time.
    """

    def __init__(
        self,
        runner: Runner,
        workload: Workload,
        base: Build,
        head: Build,
        scratch: Path,
        script_seconds: float,
    ) -> None:
        self._runner, self._workload, self._scratch = runner, workload, scratch
        self._base, self._head, self._script_seconds = base, head, script_seconds
        self._saved: dict[tuple[Build, tuple[str, ...]], Path | None] = {}
        self._trials: dict[tuple[object, ...], Trial] = {}
        self.obstacles: list[str] = []

    def trial(
        self,
        first: Build,
        second: Build,
        workload: Workload | None = None,
        key: str = "",
        on_second: Workload | None = None,
    ) -> Trial:
        """The trial of two builds. Its pairs are kept, since one process gives several metrics."""
        workload = workload or self._workload
        same = (first, second, workload.job, on_second and on_second.job)
        new = Trial(self._runner, workload, first, second, can_afford=self._can_afford)
        known = self._trials.setdefault(same, new)
        return replace(known, workload=workload, key=key, on_second=on_second)

    @functools.cached_property
    def survey(self) -> Survey:
        return Survey.of(self._runner, self._workload, self._base, self._head)

    def for_change(self, change: Comparison) -> Iterator[Experiment]:
        """The cheapest and surest first."""
        is_early = change.metric.is_before_xla or change.phase in ("trace", "lower")
        # An export's first call has a loading cost of its own, which would dilute the change.
        is_whole = not (change.series.program or self._workload.subject.runs_whole)
        if is_whole and change.metric is STATUS:  # An export still runs the file and its build().
            lowering = self._workload.doing(Task.LOWERED)
            is_whole = all(
                o.ran for o in self._runner.measure_once(lowering, self._base, self._head)
            )
        if is_whole and not is_early and change.metric is not FIRST_CALL and self._exported:
            yield self._exported
        is_of_xla = change.metric in OF_A_PROGRAM and change.metric is not CALLS
        if change.is_step and not is_early and is_of_xla:
            yield from self._on_lowered_programs(change)
        if not self.has_time_for(change):
            return
        yield from self._crossed("jax", self._head, self._base)
        yield from self._crossed("jaxlib", self._base, self._head)
        yield from self._at_the_switch

    def has_time_for(self, change: Comparison) -> bool:
        """Whether other builds are worth installing, if only whole runs can show the change."""
        needs_runs = change.is_step and not change.metric.is_exact
        if not (needs_runs and change.series.task is Task.TIMED_RUN):
            return True
        has_pairs = any(trial.whole_pairs for trial in self._trials.values())
        return has_pairs or self._can_afford(fewest_pairs_for(change))

    def _can_afford(self, pairs: int) -> bool:
        ends = (
            self._runner.experience[self._workload.subject, b] for b in (self._base, self._head)
        )
        pairs += sum(trial.whole_pairs for trial in self._trials.values())
        is_affordable = pairs * sum(each.wall_time for each in ends) <= self._script_seconds
        self.obstacles += [NO_TIME] * (not is_affordable)
        return is_affordable

    @functools.cached_property
    def older(self) -> Build:
        """Only from there to the newer one is a program promised to load."""
        return min(self._base, self._head, key=lambda build: Version(build.packages["jaxlib"]))

    @functools.cached_property
    def _exported(self) -> Experiment | None:
        (outcome,) = self._runner.measure(self._workload.doing(Task.EXPORT), self.older)
        if not outcome.ran:
            return None
        (file := self._scratch / "program").write_bytes(base64.b64decode(outcome.get("artifact")))
        exported = replace(self._workload, subject=Exported(str(file), self._workload.subject))
        description = f"one program, exported on {self.older.label} and run on both sides"
        return Experiment("jaxlib", description, self.trial(self._base, self._head, exported))

    def _on_lowered_programs(self, change: Comparison) -> Iterator[Experiment]:
        if not (names := self._programs_behind(change)):
            return
        base, head, key = self._base, self._head, change.metric.name
        what = f"the lowered text of {names[0] if len(names) == 1 else 'its programs'}"

        def replay_from(build: Build) -> Workload | None:
            task = Task.REPLAY if change.metric is RUN_TIME else Task.REPLAY_COMPILING
            folder = self._save(build, names)
            replay = replace(self._workload, subject=Replay(str(folder))).doing(task, names)
            return replay if folder else None

        old, new = self.survey.programs
        are_alike = all(old[name]["digest"] == new[name]["digest"] for name in names)
        if are_alike and change.metric.is_exact and len(names) == 1:
            yield self._as_it_is(change, names[0], f"{what}, which is the same on both sides")
        if older := replay_from(self.older):
            description = f"{what} from {self.older.label}, compiled by each jaxlib"
            yield Experiment("jaxlib", description, self.trial(base, head, older, key), False)
        if are_alike and len(names) == 1 and not change.metric.is_exact:
            if change.metric is RUN_TIME and old[names[0]]["talks_to_host"]:
                self.obstacles.append("its callbacks run code of both layers")
            else:
                description = f"{what} the same on both sides, and no Python around its executable"
                yield self._as_it_is(change, names[0], description)
        newer = head if self.older == base else base
        if not are_alike and older and replay_from(newer):
            trial = self.trial(newer, newer, replay_from(base), key, replay_from(head))
            yield Experiment(
                "jax", f"{what} from each side, on jaxlib {newer.jaxlib}", trial, False
            )

    def _programs_behind(self, change: Comparison) -> tuple[str, ...]:
        if change.series.program:
            return () if change.series.is_loop else (change.series.program,)
        (old, new), shared = self.survey.programs, self.survey.shared()
        if not old or not len(old) == len(new) == len(shared):
            self.obstacles.append("the two sides do not compile the same programs")
            return ()
        # JAX adds small programs of its own, such as to split the arguments of a pmap.
        main = [name for name in shared if not self.survey.is_small(name)] or shared
        if len(main) == 1:
            return (main[0],)
        # How often each of several runs is not known.
        return () if change.metric is RUN_TIME else tuple(shared[:MOST_PROGRAMS])

    def _as_it_is(self, change: Comparison, name: str, description: str) -> Experiment:
        """Each side's own executable. With one text, they differ by what is below jax."""
        series = series_of_program(self._workload, change.metric, name)
        series = change.series if change.series.of_one_program else series
        trial = self.trial(self._base, self._head, self._workload.only([series]), series.key)
        return Experiment("jaxlib", description, trial, is_complete=False)

    def _save(self, build: Build, names: tuple[str, ...]) -> Path | None:
        if self._workload.subject.runs_whole:  # Its traced run has saved them.
            seen = self.survey.programs[build != self._base]
            if all(seen[name].get("can_be_replayed") for name in names):
                return Path(self._runner.recording(self._workload, build))
        if (build, names) not in self._saved:
            (folder := self._scratch / str(len(self._saved))).mkdir()
            saving = self._workload.doing(Task.SAVED_PROGRAMS, names, str(folder))
            (outcome,) = self._runner.measure(saving, build)
            self._saved[build, names] = folder if outcome.ran else None
            if not outcome.ran:
                self.obstacles.append(f"it cannot be replayed ({outcome.reason[-150:]})")
        return self._saved[build, names]

    def _crossed(
        self, exchanged: Literal["jax", "jaxlib"], jax_of: Build, jaxlib_of: Build
    ) -> Iterator[Experiment]:
        if "environment" in (jax_of.revision.kind, jaxlib_of.revision.kind):
            return
        name = f"jax {jax_of.label} on jaxlib {jaxlib_of.jaxlib}"
        if crossed := self._installed(replace(jax_of, jaxlib_of=jaxlib_of.revision)):
            yield Experiment(exchanged, name, self.trial(self._base, crossed))
        else:
            self.obstacles.append(f"{name} does not run")

    @functools.cached_property
    def _at_the_switch(self) -> list[Experiment]:
        """Just before JAX's main gets the new jaxlib, nearly all the new Python runs on the old."""
        base, head = self._base, self._head
        if not (base.revision.release and head.revision.release):
            return []
        ends = around_the_switch(self._runner.builds, str(base.jaxlib), str(head.jaxlib))
        sides = [self._installed(replace(base, revision=revision)) for revision in ends]
        if not (sides and (last := sides[0]) and (first := sides[1])):
            return []
        alike = self._installed(replace(last, jaxlib_of=head.revision))
        switch = f"commit {last.label} on each jaxlib"
        if not (alike and self._runner.measure_once(self._workload, alike)[0].ran):
            alike, switch = (
                first,
                f"commits {last.label} and {first.label}, where the jaxlib switches",
            )
        before = f"commit {last.label}, the last on jaxlib {base.jaxlib}"
        after = f"{head.label} against commit {first.label}, the first on its jaxlib"
        return [
            Experiment("jax", before, self.trial(base, last), is_complete=False),
            Experiment("jaxlib", switch, self.trial(last, alike), is_complete=False),
            Experiment("jax", after, self.trial(first, head), is_complete=False),
        ]

    def _installed(self, build: Build) -> Build | None:
        python = self._runner.builds.install(self._base).python
        try:
            return self._runner.builds.install(replace(build, python=python)).build
        except (BrokenRevision, LacksWheels):
            return None

    def lower_alike(self) -> bool:
        lowering = self._workload.doing(Task.LOWERED)
        outcomes = self._runner.measure_once(lowering, self._base, self._head)
        old, new = (outcome.get("program_digest") for outcome in outcomes)
        return bool(old) and old == new


def fewest_pairs_for(change: Comparison) -> int:
    """A wrong cause is worse than none, so only a change that each pair shows plainly takes few."""
    floor = FELT.get(change.series.unit)
    is_plain = change.is_step and floor and Threshold(4, floor).is_met(*change.values)
    return _FEWEST_PAIRS_IF_PLAIN if is_plain else _FEWEST_PAIRS
