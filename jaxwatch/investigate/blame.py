"""Says whether jax or jaxlib caused a change, by exchanging one and keeping the other."""

import base64
import functools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxwatch.analysis import attribution, paired
from jaxwatch.analysis.attribution import Share
from jaxwatch.builds.venvs import LacksWheels
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.results import differs
from jaxwatch.investigate.runner import Runner, environment_for, value_in
from jaxwatch.metrics import FIRST_CALL, RESULT, STATUS, Metric, ratio_of
from jaxwatch.model import Build, Cause, Comparison, Layer, Pair, Workload
from jaxwatch.probe.client import Outcome, ProbeFailure

log = logging.getLogger(__name__)

_MORE_PYTHON = 1.1


def with_causes(
    runner: Runner, workloads: Sequence[Workload], changes: Sequence[Comparison]
) -> list[Comparison]:
    """Finds the layer behind each change between one base and one head."""
    causes: dict[str, Cause] = {}
    for workload in workloads:
        if not (own := [change for change in changes if change.workload == workload.name]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            examiner = _Examiner(runner, workload, own[0].base, own[0].head, Path(folder))
            for change in sorted(own, key=lambda change: change.metric is FIRST_CALL):
                if main := main_phase_of(change, own):
                    found = causes[main.series.name]
                    evidence = f"Most of it is {main.metric.name}. {found.evidence}"
                    causes[change.series.name] = Cause(found.layer, evidence)
                elif change.is_step or change.metric in (STATUS, RESULT):
                    causes[change.series.name] = examiner.cause_of(change)
    return [replace(c, cause=causes.get(c.series.name, c.cause)) for c in changes]


def main_phase_of(change: Comparison, others: Sequence[Comparison]) -> Comparison | None:
    """For a first call, the change in the phase that moved most, whose cause it shares."""
    if change.metric is not FIRST_CALL or not change.is_step:
        return None
    wanted = (change.workload, f"{change.phase}_time", change.verdict)
    return next((c for c in others if (c.workload, c.metric.name, c.verdict) == wanted), None)


@dataclass(frozen=True)
class _Experiment:
    """The base against another build, which differs from it in one layer."""

    exchanged: Literal["jax", "jaxlib"]
    description: str
    other: Build
    artifact: str = ""


class _Examiner:
    """Makes the experiments on one workload between two builds, each at most once."""

    def __init__(
        self, runner: Runner, workload: Workload, base: Build, head: Build, scratch: Path
    ) -> None:
        self._runner, self._workload, self._scratch = runner, workload, scratch
        self._base, self._head = base, head
        self._obstacles: list[str] = []
        self._samples: dict[tuple[str, str], list[Sequence[Outcome]]] = {}

    def cause_of(self, change: Comparison) -> Cause:
        builds = self._runner.builds
        old, new = (environment_for(builds, b, self._workload) for b in (self._base, self._head))
        if isinstance(old, ProbeFailure) or isinstance(new, ProbeFailure):
            return Cause("unknown", "Its libraries cannot be installed on one side.")
        if dict(self._base.settings) != dict(self._head.settings):
            return Cause("unknown", "The two sides have different --env settings.")
        if old.python != new.python:
            return Cause("unknown", f"They run on Python {old.python} and {new.python}.")
        if change.metric is RESULT and self._inputs_differ():
            return Cause("unknown", "build() itself gives other inputs on the two sides.")
        same_libraries = old.build.libraries == new.build.libraries
        if self._base.jaxlib == self._head.jaxlib:
            found = Cause("jax", f"Both sides run on jaxlib {self._base.jaxlib}.")
        elif old.jax_tree == new.jax_tree and same_libraries:
            found = Cause("jaxlib", "The Python code of jax is the same on both sides.")
        else:
            found = self._by_experiment(change)
        if (
            found.layer in ("jax", "both")
            and change.metric is not STATUS
            and (line := self._own_choice())
        ):
            return Cause(
                "unknown",
                f"The workload itself takes another path on the two sides, from {line} on. So "
                "the two do not run the same program, and it may be that choice.",
            )
        if found.layer in ("jax", "both") and not same_libraries:
            return Cause(
                "unknown",
                f"{found.evidence} But the libraries' versions differ too, so it may be theirs. "
                "Pin them with --with NAME==VERSION.",
            )
        return found

    def _by_experiment(self, change: Comparison) -> Cause:
        metric = change.metric
        is_early = metric.is_before_xla or change.phase in ("trace", "lower")
        # An export's first call has a loading cost of its own, which would dilute the change.
        for experiment in self._experiments(not is_early and metric is not FIRST_CALL):
            log.info("%s %s: trying %s", self._workload.name, metric.name, experiment.description)
            if outcome := self._try(experiment, change):
                share, seen = outcome
                if share == "none" and experiment.artifact and self._lower_alike():
                    self._obstacles.append("both sides lower alike, yet the export hides it")
                    continue
                other: Layer = "jaxlib" if experiment.exchanged == "jax" else "jax"
                layers: dict[Share, Layer] = {
                    "all": experiment.exchanged,
                    "part": "both",
                    "none": other,
                }
                return Cause(layers[share], f"With {experiment.description}, {seen}.")
            self._obstacles.append(f"{experiment.description} decided nothing")
        if is_early and (found := self._by_python_work(change)):
            return found
        if metric is STATUS and self._raises_before_compiling():
            return Cause("jax", "It raises in Python, before anything is compiled.")
        return Cause("unknown", f"Not told apart: {'; '.join(dict.fromkeys(self._obstacles))}.")

    def _experiments(self, with_export: bool) -> Iterator[_Experiment]:
        if with_export and self._exported:
            yield self._exported
        yield from self._crossed("jax", self._head, self._base)
        yield from self._crossed("jaxlib", self._base, self._head)

    @functools.cached_property
    def _exported(self) -> _Experiment | None:
        # From the older side, because only that direction is promised to load.
        older = min(self._base, self._head, key=lambda build: Version(build.packages["jaxlib"]))
        (outcome,) = self._runner.measure(replace(self._workload, task="export"), older)
        if not isinstance(outcome, dict):
            self._obstacles.append(f"it cannot be exported ({str(outcome)[-150:]})")
            return None
        (artifact := self._scratch / "program").write_bytes(base64.b64decode(outcome["artifact"]))
        description = f"one program, exported on {older.label} and run on both sides"
        return _Experiment("jaxlib", description, self._head, str(artifact))

    def _crossed(
        self, exchanged: Literal["jax", "jaxlib"], jax_of: Build, jaxlib_of: Build
    ) -> Iterator[_Experiment]:
        python = self._runner.builds.install(jax_of).python
        name = f"jax {jax_of.label} on jaxlib {jaxlib_of.jaxlib}"
        try:
            crossed = self._runner.builds.install(
                replace(jax_of, jaxlib_of=jaxlib_of.revision, python=python)
            )
        except (BrokenRevision, LacksWheels):
            self._obstacles.append(f"{name} does not run")
        else:
            yield _Experiment(exchanged, name, crossed.build)

    def _try(self, experiment: _Experiment, change: Comparison) -> tuple[Share, str] | None:
        """How much of the change the experiment shows, and that in words."""
        if not change.is_step:
            share = self._share_of_behaviour(change.metric, *self._sample(experiment, change, 0))
            return share and (share, "it happens too" if share == "all" else "it does not happen")
        assert change.ratio is not None
        pairs: list[Pair] = []
        for number in range(attribution.PAIR_COUNTS[-1]):
            outcomes = self._sample(experiment, change, number)
            old, new = (value_in(outcome, change.metric.name) for outcome in outcomes)
            if old is None or new is None:
                return None
            pairs.append((old, new))
            if change.metric.is_exact:
                share = attribution.exact_share(change.values, (old, new))
                return share, f"it goes from {old:,.0f} to {new:,.0f}"
            if share := attribution.timed_share(change.ratio, pairs):
                ratio = paired.estimate(pairs).ratio
                return share, f"the ratio is {ratio:.4g}, against {change.ratio:.4g} in all"
        return None

    def _sample(
        self, experiment: _Experiment, change: Comparison, number: int
    ) -> Sequence[Outcome]:
        """A pair of the experiment. It is kept, because one process gives several metrics."""
        parts = self._workload.by_task()
        part = next((p for p in parts if change.metric in p.metrics), self._workload)
        part = replace(part, task="values") if change.metric is RESULT else part
        taken = self._samples.setdefault((experiment.description, part.task), [])
        if number == len(taken):
            part = replace(part, case=replace(part.case, artifact=experiment.artifact))
            taken.append(self._runner.pair(part, self._base, experiment.other, number))
        return taken[number]

    def _share_of_behaviour(self, metric: Metric, before: Outcome, after: Outcome) -> Share | None:
        if isinstance(before, dict) and isinstance(after, dict):
            return "all" if metric is RESULT and differs(self._workload, before, after) else "none"
        original = self._runner.measure_once(self._workload, self._base, self._head)
        is_alike = [*map(_failure, original)] == [_failure(before), _failure(after)]
        return "all" if metric is STATUS and is_alike else None

    def _by_python_work(self, change: Comparison) -> Cause | None:
        if change.metric.is_exact:
            return Cause("jax", f"{change.metric.name} counts what the Python code of jax does.")
        old, new = (value_in(outcome, "python_calls") for outcome in self._lowered())
        if old and new and change.ratio:
            ratio = ratio_of(old, new)
            if (ratio if change.ratio > 1 else 1 / ratio) >= _MORE_PYTHON:
                return Cause("jax", f"Python calls while lowering go from {old:,} to {new:,}.")
        return None

    def _lowered(self) -> Sequence[Outcome]:
        lowering = replace(self._workload, task="lowered")
        return self._runner.measure_once(lowering, self._base, self._head)

    def _lower_alike(self) -> bool:
        old, new = (value_in(outcome, "program_digest") for outcome in self._lowered())
        return bool(old) and old == new

    def _raises_before_compiling(self) -> bool:
        return any(isinstance(o, ProbeFailure) and o.kind == "error" for o in self._lowered())

    def _inputs_differ(self) -> bool:
        old, new = self._runner.measure(
            replace(self._workload, task="values"), self._base, self._head
        )
        return bool(differs(self._workload, old, new, key="inputs"))

    def _own_choice(self) -> str | None:
        """The first line of the workload's own code that only one side runs."""
        tracing = replace(self._workload, task="own_lines")
        old, new = self._runner.measure_once(tracing, self._base, self._head)
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return None
        only_one = set(map(tuple, old["lines"])) ^ set(map(tuple, new["lines"]))
        return "{}, line {}".format(*min(only_one)) if only_one else None


def _failure(outcome: Outcome) -> str | None:
    return None if isinstance(outcome, dict) else str(outcome)
