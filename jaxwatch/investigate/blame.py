"""Says whether jax or jaxlib caused a change, by exchanging one and keeping the other."""

import base64
import dataclasses
import functools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxwatch.analysis import attribution, paired, results
from jaxwatch.analysis.answer import RESULT, STATUS
from jaxwatch.analysis.attribution import Share
from jaxwatch.analysis.findings import Blame, Finding, Layer
from jaxwatch.analysis.thresholds import is_exact, ratio_of
from jaxwatch.builds.environments import Environments
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.outcomes import value_in
from jaxwatch.investigate.subjects import Side, Subject, side_in
from jaxwatch.probe.client import Outcome, ProbeFailure

log = logging.getLogger(__name__)

# An exported program is traced and lowered already.
_BEFORE_EXPORT = ("trace_time", "lower_time", "python_calls", "stablehlo_chars", "compilations")
_MORE_PYTHON = 1.1


@dataclasses.dataclass(frozen=True)
class _Experiment:
    exchanged: Literal["jax", "jaxlib"]
    description: str
    sides: tuple[Side, Side]
    artifact: str = ""


class Examiner:
    """For one case between two sides."""

    def __init__(
        self, environments: Environments, case: Subject, base: Side, head: Side, stack: ExitStack
    ) -> None:
        self._environments, self._case, self._stack = environments, case, stack
        self._base, self._head = base, head
        self._obstacles: list[str] = []
        self._samples: dict[tuple[str, str], list[Sequence[Outcome]]] = {}

    def blame(self, subject: Subject, metric: str, finding: Finding | None = None) -> Blame:
        """`metric` may be STATUS or RESULT, which have no finding."""
        old, new = self._base.environment, self._head.environment
        if old.interpreter.settings != new.interpreter.settings:
            return Blame("unknown", "The two sides have different --env settings.")
        if metric == RESULT and self._inputs_differ():
            return Blame("unknown", "build() itself gives other inputs on the two sides.")
        if old.packages["jaxlib"] == new.packages["jaxlib"]:
            found = Blame("jax", f"Both sides run on jaxlib {old.packages['jaxlib']}.")
        elif old.jax_tree == new.jax_tree and old.libraries == new.libraries:
            found = Blame("jaxlib", "The Python code of jax is the same on both sides.")
        else:
            found = self._by_experiment(subject, metric, finding)
        if found.layer in ("jax", "both") and old.libraries != new.libraries:
            return Blame(
                "unknown",
                f"{found.evidence} But the libraries' versions differ too, so it may be theirs. "
                "Pin them with --with NAME==VERSION.",
            )
        return found

    def _by_experiment(self, subject: Subject, metric: str, finding: Finding | None) -> Blame:
        is_early = metric in _BEFORE_EXPORT or bool(finding and finding.phase in ("trace", "lower"))
        # An export's first call has a loading cost of its own, which would dilute the change.
        for experiment in self._experiments(not is_early and metric != "first_call_time"):
            log.info("%s %s: trying %s", subject.name, metric, experiment.description)
            if outcome := self._try(experiment, subject, metric, finding):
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
                return Blame(layers[share], f"With {experiment.description}, {seen}.")
            self._obstacles.append(f"{experiment.description} decided nothing")
        if is_early and finding and (found := self._by_python_work(finding)):
            return found
        if metric == STATUS and self._raises_before_compiling():
            return Blame("jax", "It raises in Python, before anything is compiled.")
        return Blame("unknown", f"Not told apart: {'; '.join(dict.fromkeys(self._obstacles))}.")

    def _experiments(self, with_export: bool) -> Iterator[_Experiment]:
        if with_export and self._exported:
            yield self._exported
        if self._head_on_old_jaxlib:
            yield self._head_on_old_jaxlib
        if self._base_on_new_jaxlib:
            yield self._base_on_new_jaxlib

    @functools.cached_property
    def _exported(self) -> _Experiment | None:
        # From the older side, because only that direction is promised to load.
        older = min(self._base, self._head, key=lambda s: Version(s.environment.pins["jaxlib"]))
        (outcome,) = dataclasses.replace(self._case, task="export").measure(older)
        if not isinstance(outcome, dict):
            self._obstacles.append(f"it cannot be exported ({str(outcome)[-150:]})")
            return None
        artifact = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "program")
        artifact.write_bytes(base64.b64decode(outcome["artifact"]))
        description = f"one program, exported on {older.revision.label} and run on both sides"
        return _Experiment("jaxlib", description, (self._base, self._head), str(artifact))

    @functools.cached_property
    def _head_on_old_jaxlib(self) -> _Experiment | None:
        return self._crossed("jax", self._head, self._base)

    @functools.cached_property
    def _base_on_new_jaxlib(self) -> _Experiment | None:
        return self._crossed("jaxlib", self._base, self._head)

    def _crossed(
        self, exchanged: Literal["jax", "jaxlib"], jax_of: Side, jaxlib_of: Side
    ) -> _Experiment | None:
        name = f"jax {jax_of.revision.label} on jaxlib {jaxlib_of.environment.pins['jaxlib']}"
        try:
            mixed = self._environments.crossed(jax_of.environment, jaxlib_of.environment)
        except BrokenRevision:
            self._obstacles.append(f"{name} does not run")
            return None
        settings = jax_of.environment.interpreter.settings
        side = self._stack.enter_context(side_in(jax_of.revision, mixed, settings))
        return _Experiment(exchanged, name, (self._base, side))

    def _try(
        self, experiment: _Experiment, subject: Subject, metric: str, finding: Finding | None
    ) -> tuple[Share, str] | None:
        if finding is None:
            before, after = self._sample(experiment, subject, 0)
            share = self._share_of_behaviour(subject, metric, before, after)
            return share and (share, "it happens too" if share == "all" else "it does not happen")
        assert (
            finding.before is not None and finding.after is not None and finding.ratio is not None
        )
        pairs: list[paired.Pair] = []
        for index in range(attribution.LOOKS[-1]):
            old, new = (value_in(one, metric) for one in self._sample(experiment, subject, index))
            if old is None or new is None:
                return None
            pairs.append((old, new))
            if is_exact(metric):
                share = attribution.exact_share((finding.before, finding.after), (old, new))
                return share, f"it goes from {old:,.0f} to {new:,.0f}"
            if share := attribution.timed_share(finding.ratio, pairs):
                ratio = paired.estimate(pairs).ratio
                return share, f"the ratio is {ratio:.4g}, against {finding.ratio:.4g} in all"
        return None

    def _sample(self, experiment: _Experiment, subject: Subject, index: int) -> Sequence[Outcome]:
        """Kept, because one process gives several metrics."""
        taken = self._samples.setdefault((experiment.description, subject.task), [])
        if index == len(taken):
            case = dataclasses.replace(subject.case, artifact=experiment.artifact)
            taken.append(dataclasses.replace(subject, case=case).pair(*experiment.sides, index))
        return taken[index]

    def _share_of_behaviour(
        self, subject: Subject, metric: str, before: Outcome, after: Outcome
    ) -> Share | None:
        if isinstance(before, dict) and isinstance(after, dict):
            differs = metric == RESULT and results.difference(before["result"], after["result"])
            return "all" if differs else "none"
        original = subject.measure_once(self._base, self._head)
        if metric == STATUS and list(map(_failure, original)) == list(
            map(_failure, (before, after))
        ):
            return "all"
        return None

    def _by_python_work(self, finding: Finding) -> Blame | None:
        if is_exact(finding.metric):
            return Blame("jax", f"{finding.metric} counts what the Python code of jax does.")
        old, new = (value_in(outcome, "python_calls") for outcome in self._lowered)
        if old and new and finding.ratio:
            ratio = ratio_of(old, new)
            if (ratio if finding.ratio > 1 else 1 / ratio) >= _MORE_PYTHON:
                return Blame("jax", f"Python calls while lowering go from {old:,} to {new:,}.")
        return None

    @functools.cached_property
    def _lowered(self) -> Sequence[Outcome]:
        return dataclasses.replace(self._case, task="lowered").measure(self._base, self._head)

    def _lower_alike(self) -> bool:
        old, new = (value_in(outcome, "program_digest") for outcome in self._lowered)
        return bool(old) and old == new

    def _raises_before_compiling(self) -> bool:
        return any(isinstance(o, ProbeFailure) and o.kind == "error" for o in self._lowered)

    def _inputs_differ(self) -> bool:
        old, new = self._case.measure_once(self._base, self._head)
        assert isinstance(old, dict) and isinstance(new, dict)
        return bool(results.difference(old["inputs"], new["inputs"]))


def _failure(outcome: Outcome) -> str | None:
    return None if isinstance(outcome, dict) else str(outcome)
