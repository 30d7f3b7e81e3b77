"""Pairs of builds that differ in only one layer, for blame. Each is prepared at most once."""

import base64
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxwatch.builds.cache.venvs import LacksWheels
from jaxwatch.builds.revisions.stretches import around_the_switch
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.programs import MOST_PROGRAMS, Survey, series_of_program
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.metrics import FIRST_CALL, OF_A_PROGRAM, RUN_TIME
from jaxwatch.model import Build, Comparison, Workload
from jaxwatch.probe.reference import REPLAYED

# A script that runs longer is not run again and again, by experiments that seldom decide.
_LONG_SCRIPT_SECONDS = 5.0


@dataclass(frozen=True)
class Experiment:
    """Two builds, which stand for the base and the head."""

    exchanged: Literal["jax", "jaxlib", "library"]
    description: str
    first: Build
    second: Build
    part: Workload | None = None  # What runs on them, if not the change's own process.
    key: str = ""  # And its value that stands for the change's.
    artifact: str = ""
    # Whether all else is exchanged between the two, so that no change blames the other layer.
    is_complete: bool = True


class Experiments:
    """On one workload between two builds. `obstacles` says why some could not be made."""

    def __init__(
        self, runner: Runner, workload: Workload, base: Build, head: Build, scratch: Path
    ) -> None:
        self._runner, self._workload, self._scratch = runner, workload, scratch
        self._base, self._head = base, head
        self._saved: dict[tuple[Build, tuple[str, ...]], Path | None] = {}
        self.obstacles: list[str] = []

    @functools.cached_property
    def survey(self) -> Survey:
        return Survey.of(self._runner, self._workload, self._base, self._head)

    def for_change(self, change: Comparison) -> Iterator[Experiment]:
        """The cheapest and surest first."""
        is_early = change.metric.is_before_xla or change.phase in ("trace", "lower")
        # An export's first call has a loading cost of its own, which would dilute the change.
        is_whole = not (change.series.program or self._workload.case.is_script)
        if is_whole and not is_early and change.metric is not FIRST_CALL and self._exported:
            yield self._exported
        if change.is_step and not is_early and change.metric in OF_A_PROGRAM:
            yield from self._on_lowered_programs(change)
        if change.is_step and not change.metric.is_exact and self._is_a_long_script():
            self.obstacles.append("the script runs too long for more experiments")
            return
        yield from self._crossed("jax", self._head, self._base)
        yield from self._crossed("jaxlib", self._base, self._head)
        yield from self._at_the_switch

    def _is_a_long_script(self) -> bool:
        if not self._workload.case.is_script:
            return False
        return (
            max(self.survey.old.get("seconds", 0), self.survey.new.get("seconds", 0))
            > _LONG_SCRIPT_SECONDS
        )

    @functools.cached_property
    def _older(self) -> Build:
        """Only from there to the newer one is a program promised to load."""
        return min(self._base, self._head, key=lambda build: Version(build.packages["jaxlib"]))

    @functools.cached_property
    def _exported(self) -> Experiment | None:
        (outcome,) = self._runner.measure(replace(self._workload, task="export"), self._older)
        if not isinstance(outcome, dict):
            return None
        (artifact := self._scratch / "program").write_bytes(base64.b64decode(outcome["artifact"]))
        description = f"one program, exported on {self._older.label} and run on both sides"
        return Experiment("jaxlib", description, self._base, self._head, artifact=str(artifact))

    def _on_lowered_programs(self, change: Comparison) -> Iterator[Experiment]:
        if not (names := self._programs_behind(change)):
            return
        base, head, key = self._base, self._head, change.metric.name
        what = f"the lowered text of {names[0] if len(names) == 1 else 'its programs'}"
        task = "replay" if change.metric is RUN_TIME else "replay_compiling"
        replay = functools.partial(
            Experiment, part=replace(self._workload, task=task), key=key, is_complete=False
        )
        old, new = self.survey.programs
        are_alike = all(old[name]["digest"] == new[name]["digest"] for name in names)
        if are_alike and change.metric.is_exact and len(names) == 1:
            yield self._as_it_is(change, names[0], f"{what}, which is the same on both sides")
        if texts := self._save(self._older, names):
            description = f"{what} from {self._older.label}, compiled by each jaxlib"
            yield replay("jaxlib", description, _replaying(base, texts), _replaying(head, texts))
        if are_alike and len(names) == 1 and not change.metric.is_exact:
            if change.metric is RUN_TIME and old[names[0]]["talks_to_host"]:
                self.obstacles.append("its callbacks run code of both layers")
            else:
                description = f"{what} the same on both sides, and no Python around its executable"
                yield self._as_it_is(change, names[0], description)
        newer = head if self._older == base else base
        if not are_alike and texts and self._save(newer, names):
            sides = (_replaying(newer, self._save(side, names)) for side in (base, head))
            yield replay("jax", f"{what} from each side, on jaxlib {newer.jaxlib}", *sides)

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
        part, ends = self._workload.only([series]), (self._base, self._head)
        return Experiment("jaxlib", description, *ends, part, series.key, is_complete=False)

    def _save(self, build: Build, names: tuple[str, ...]) -> Path | None:
        if (build, names) not in self._saved:
            (folder := self._scratch / str(len(self._saved))).mkdir()
            case = replace(self._workload.case, programs=names, saved_in=str(folder))
            saving = replace(self._workload, case=case, task="saved_programs")
            (outcome,) = self._runner.measure(saving, build)
            self._saved[build, names] = folder if isinstance(outcome, dict) else None
            if not isinstance(outcome, dict):
                self.obstacles.append(f"it cannot be replayed ({str(outcome)[-150:]})")
        return self._saved[build, names]

    def _crossed(
        self, exchanged: Literal["jax", "jaxlib"], jax_of: Build, jaxlib_of: Build
    ) -> Iterator[Experiment]:
        if "environment" in (jax_of.revision.kind, jaxlib_of.revision.kind):
            return
        name = f"jax {jax_of.label} on jaxlib {jaxlib_of.jaxlib}"
        if crossed := self._installed(replace(jax_of, jaxlib_of=jaxlib_of.revision)):
            yield Experiment(exchanged, name, self._base, crossed)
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
        if not (alike and isinstance(self._runner.measure_once(self._workload, alike)[0], dict)):
            alike, switch = (
                first,
                f"commits {last.label} and {first.label}, where the jaxlib switches",
            )
        before = f"commit {last.label}, the last on jaxlib {base.jaxlib}"
        after = f"{head.label} against commit {first.label}, the first on its jaxlib"
        return [
            Experiment("jax", before, base, last, is_complete=False),
            Experiment("jaxlib", switch, last, alike, is_complete=False),
            Experiment("jax", after, first, head, is_complete=False),
        ]

    def _installed(self, build: Build) -> Build | None:
        python = self._runner.builds.install(self._base).python
        try:
            return self._runner.builds.install(replace(build, python=python)).build
        except (BrokenRevision, LacksWheels):
            return None

    def lower_alike(self) -> bool:
        lowering = replace(self._workload, task="lowered")
        outcomes = self._runner.measure_once(lowering, self._base, self._head)
        old, new = (value_in(outcome, "program_digest") for outcome in outcomes)
        return bool(old) and old == new


def _replaying(build: Build, programs: Path | None) -> Build:
    return replace(build, settings=(*build.settings, (REPLAYED, str(programs))))
