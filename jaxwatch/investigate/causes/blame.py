"""Says whether jax, jaxlib or a library caused a change, by exchanging one and keeping the rest."""

import functools
import itertools
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from jaxwatch.analysis import shares
from jaxwatch.analysis.conclusion import Harm, ranked
from jaxwatch.investigate.causes import crossing
from jaxwatch.investigate.causes.experiments import Experiment, Experiments, fewest_pairs_for
from jaxwatch.investigate.results import differs
from jaxwatch.investigate.runner import Runner, environment_for
from jaxwatch.investigate.script_results import moves_with_the_jaxlib
from jaxwatch.investigate.trial import LITTLE, MOST, is_same_failure
from jaxwatch.metrics import FIRST_CALL, RESULT, STATUS, ratio_of
from jaxwatch.model import Build, Cause, Comparison, Layer, Workload
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.subjects import Exported
from jaxwatch.probe.tasks import Task

log = logging.getLogger(__name__)

Share = Literal["all", "part", "none"]

_SECONDS_FOR_SLIGHT = 5.0  # After which a script's indicators get no cause.
_MORE_PYTHON = 1.1
_MOST_LIBRARIES = 5  # That are exchanged one by one. Each takes an installation.


def with_causes(
    runner: Runner,
    workloads: Sequence[Workload],
    changes: Sequence[Comparison],
    script_seconds: float = 120.0,
) -> list[Comparison]:
    """Find the layer behind each change between one base and one head.

    Where only a script's whole runs can tell, it is run again for up to `script_seconds`.
    """
    blamed: dict[str, Comparison] = {}
    for workload in workloads:
        if not (own := [change for change in changes if change.workload == workload.name]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            ends = own[0].base, own[0].head
            experiments = Experiments(runner, workload, *ends, Path(folder), script_seconds)
            examiner = _Examiner(runner, workload, *ends, experiments)
            start, findings = runner.now(), ranked(own)
            slight = [
                c for f in findings[1:] if f.harm is Harm.INDICATOR for c in (f.lead, *f.alike)
            ]
            # What is felt goes first, and the parts before their wholes. Gains can wait.
            for change in sorted(
                own,
                key=lambda c: (
                    c in slight,
                    c.metric is FIRST_CALL,
                    shares.is_whole(c),
                    c.direction != "worse",
                ),
            ):
                is_late = workload.subject.runs_whole and runner.now() > start + _SECONDS_FOR_SLIGHT
                if change in slight and is_late:
                    continue
                if change.is_step or change.metric in (STATUS, RESULT):
                    parts = shares.parts_of(change, list(blamed.values()))
                    cause = examiner.cause_of(change, parts)
                    blamed[change.series.name] = replace(change, cause=cause)
    return [blamed.get(change.series.name, change) for change in changes]


class _Examiner:
    """Judges the experiments on one workload's changes between two builds."""

    def __init__(
        self, runner: Runner, workload: Workload, base: Build, head: Build, experiments: Experiments
    ) -> None:
        self._runner, self._workload = runner, workload
        self._base, self._head = base, head
        self._experiments = experiments

    def cause_of(self, change: Comparison, parts: Sequence[Comparison]) -> Cause:
        """`parts` are the changes within it, with their causes."""
        if found := shares.cause_by_parts(change, parts):
            return found
        builds = self._runner.builds
        old, new = (environment_for(builds, b, self._workload) for b in (self._base, self._head))
        if isinstance(old, Outcome) or isinstance(new, Outcome):
            return Cause("unknown", "Its libraries cannot be installed on one side.")
        if dict(self._base.settings) != dict(self._head.settings):
            return Cause("unknown", "The two sides have different --env settings.")
        if change.metric is RESULT and not change.series.program and self._inputs_differ():
            return Cause("unknown", "build() itself gives other inputs on the two sides.")
        if (own := self._of_the_project(old.build, new.build)) is not None:
            return own
        # Two environments of the user's own take no other libraries, so nothing can be crossed.
        are_both_users = old.users_own and new.users_own
        libraries = [] if are_both_users else crossing.differing(old.build, new.build)
        if libraries and old.python == new.python and self._base.revision == self._head.revision:
            return self._which_library(change, old.build, new.build, "Both sides run on one JAX.")
        others = None  # What else differs.
        if old.python != new.python:
            others = f"They run on Python {old.python} and {new.python}, so it may be Python's."
        elif (old.users_own or new.users_own) and not libraries:
            others = self._other_libraries()
        if old.has_the_same("jaxlib", new):
            if old.has_the_same("jax", new) and not libraries:
                return Cause("unknown", f"Both sides have the same jax and jaxlib. {others or ''}")
            found = Cause("jax", f"Both sides run on jaxlib {self._base.jaxlib}.")
        elif old.has_the_same("jax", new) and not others:
            found = Cause("jaxlib", "The Python code of jax is the same on both sides.")
        else:
            found = self._by_experiment(change)
        if libraries and not others and found.layer != "jaxlib":
            found = self._by_crossing(change, old.build, new.build, found)
        if found.layer not in ("jax", "both"):
            return found
        if (
            change.metric is not STATUS
            and change.series.task is not Task.IMPORT
            and (line := self._own_choice())
        ):
            return Cause(
                "unknown",
                f"The workload itself takes another path on the two sides, from {line} on. So "
                "the two do not run the same program, and it may be that choice.",
            )
        return Cause("unknown", f"{found.evidence} {others}") if others else found

    def _of_the_project(self, old: Build, new: Build) -> Cause | None:
        """Where the two sides have one JAX, and the project's library from two places."""
        jaxes = {build.pinned_jax or build.revision for build in (old, new)}
        if old.checkouts == new.checkouts:
            return None
        library = self._runner.builds.library
        name = library.distribution or library.folder.name
        if len(jaxes) > 1:
            return Cause("unknown", f"Both JAX and {name} differ. Change one at a time.")
        evidence = f"Both sides run on jax {old.packages['jax']}."
        if others := crossing.differing(old, new):
            evidence += f" With {name}, {', '.join(others)} changes its version too."
        return Cause("library", evidence, library=name)

    def _by_crossing(self, change: Comparison, old: Build, new: Build, within_jax: Cause) -> Cause:
        """Two JAX versions have brought two versions of a library. This holds the JAX still."""
        listed = ", ".join(crossing.differing(old, new))
        has_time = self._experiments.has_time_for(change)
        if has_time and (pair := crossing.on_one_jax(self._runner.builds, old, new)):
            what = f"the two versions of {listed} on jax {pair[0].packages['jax']}"
            log.info("%s: trying %s", change.series.name, what)
            if outcome := self._try(
                Experiment("library", what, self._experiments.trial(*pair)), change
            ):
                share, evidence = outcome[0], f"With {what}, {outcome[1]}."
                if share == "all":
                    return self._which_library(change, *pair, evidence)
                if share == "none":
                    return replace(within_jax, evidence=f"{within_jax.evidence} {evidence}")
                return Cause("unknown", f"Part of it is JAX's, and part a library's. {evidence}")
        outcome_in_words = "decided nothing" if has_time else "takes too long"
        return Cause(
            "unknown",
            f"{within_jax.evidence} But the versions of {listed} differ too, and crossing them "
            f"{outcome_in_words}. Pin them with --with NAME==VERSION.",
        )

    def _which_library(self, change: Comparison, old: Build, new: Build, evidence: str) -> Cause:
        """For two builds on one JAX, between which the change happens."""
        names = crossing.differing(old, new)
        if len(names) == 1:
            return Cause("library", f"{evidence} Only {names[0]} differs.", library=names[0])
        singles = crossing.one_at_a_time(self._runner.builds, old, new)
        for name, first, second in itertools.islice(singles, _MOST_LIBRARIES):
            what = f"only {name} exchanged"
            log.info("%s: trying %s", change.series.name, what)
            outcome = self._try(
                Experiment("library", what, self._experiments.trial(first, second)), change
            )
            if outcome and outcome[0] == "all":
                return Cause("library", f"{evidence} With {what}, {outcome[1]}.", library=name)
        return Cause("library", f"{evidence} It is one or more of {', '.join(names)}.")

    def _by_experiment(self, change: Comparison) -> Cause:
        metric, obstacles = change.metric, list[str]()
        if metric is RESULT and (name := change.series.program):
            older = self._experiments.older
            newer = self._head if older == self._base else self._base
            if moves_with_the_jaxlib(self._runner, self._workload, name, older, newer):
                what = f"the lowered text of {name} from {older.label}, compiled by each jaxlib"
                return Cause("jaxlib", f"With {what}, it happens too.")
        is_early = metric.is_before_xla or change.phase in ("trace", "lower")
        in_part: dict[Layer, str] = {}
        for experiment in self._experiments.for_change(change):
            log.info("%s: trying %s", change.series.name, experiment.description)
            if not (outcome := self._try(experiment, change)):
                obstacles.append(f"{experiment.description} decided nothing")
                continue
            share, evidence = outcome[0], f"With {experiment.description}, {outcome[1]}."
            if share == "all":
                return Cause(experiment.exchanged, evidence)
            is_exported = isinstance(experiment.trial.workload.subject, Exported)
            if share == "none" and is_exported and self._experiments.lower_alike():
                obstacles.append("both sides lower alike, yet the export hides it")
            elif experiment.is_complete:
                other: Layer = "jaxlib" if experiment.exchanged == "jax" else "jax"
                return Cause("both" if share == "part" else other, evidence)
            elif share == "part":
                in_part.setdefault(experiment.exchanged, evidence)
                if len(in_part) == 2:
                    return Cause("both", " ".join(in_part.values()))
            else:
                obstacles.append(f"{experiment.description} does not show it")
        if is_early and metric.phase != "import" and (found := self._by_python_work(change)):
            return found
        if metric is STATUS and self._raises_before_compiling():
            return Cause("jax", "It raises in Python, before anything is compiled.")
        tried = (
            "; ".join(dict.fromkeys([*obstacles, *self._experiments.obstacles]))
            or "no experiment applies"
        )
        seen = "".join(f" Part of it is {layer}'s. {text}" for layer, text in in_part.items())
        return Cause("unknown", f"Not told apart: {tried}.{seen} {self._what_would_settle_it()}")

    def _what_would_settle_it(self) -> str:
        ends = [build.revision for build in (self._base, self._head)]
        if any(end.kind == "environment" for end in ends):
            return "To settle it, compare two environments that differ in only jax or jaxlib."
        if self._workload.subject.runs_whole:
            return "To settle it, run 'jaxwatch explain', or bisect that call as a case file."
        if not self._runner.builds.history.upstream.main_if_at_hand():
            return "To settle it, run 'jaxwatch bisect', which goes on through JAX's commits."
        return "To settle it, run 'jaxwatch bisect' on JAX's commits or nightlies between the two."

    def _try(self, experiment: Experiment, change: Comparison) -> tuple[Share, str] | None:
        """How much of the change the experiment shows, and that in words."""
        trial = experiment.trial
        fewest = fewest_pairs_for(change)
        most = trial.shows(change, MOST, fewest_pairs=fewest)
        if not most.values:  # It is a failure or a result, or there is nothing to go by.
            is_other = change.metric is STATUS and most.reason
            if most.answer == "unknown" or (
                is_other and not is_same_failure(most.reason, change.reason)
            ):
                return None
            return (
                ("all", "it happens too")
                if most.answer == "yes"
                else ("none", "it does not happen")
            )
        share: Share = "all"
        if most.answer != "yes":
            ask = functools.partial(trial.shows, change, fewest_pairs=fewest)
            if (most := ask(LITTLE)).answer == "no":
                share = "none"
            elif (ask(LITTLE, slack=0).answer, (most := ask(MOST, slack=0)).answer) == (
                "yes",
                "no",
            ):
                share = "part"
            elif most.answer != "yes":
                return None
        assert most.values
        before, after = most.values
        # A tiny part of a call can change by the same ratio as the call, and not be its cause.
        if trial.key and (after - before) / change.rise < LITTLE:
            share = "none"
        if change.metric.is_exact or not all(change.values):
            return share, f"it goes from {before:,.0f} to {after:,.0f}"
        return share, f"the ratio is {most.ratio:.4g}, against {change.ratio:.4g} in all"

    def _by_python_work(self, change: Comparison) -> Cause | None:
        if change.metric.is_exact:
            return Cause("jax", f"{change.metric.name} counts what the Python code of jax does.")
        old, new = (outcome.get("python_calls") for outcome in self._once(Task.LOWERED))
        if old and new and change.ratio:
            ratio = ratio_of(old, new)
            if (ratio if change.ratio > 1 else 1 / ratio) >= _MORE_PYTHON:
                return Cause("jax", f"Python calls while lowering go from {old:,} to {new:,}.")
        return None

    def _once(self, task: Task) -> Sequence[Outcome]:
        return self._runner.measure_once(self._workload.doing(task), self._base, self._head)

    def _raises_before_compiling(self) -> bool:
        outcomes = () if self._workload.subject.runs_whole else self._once(Task.LOWERED)
        return any(outcome.failure == "error" for outcome in outcomes)

    def _inputs_differ(self) -> bool:
        old, new = self._runner.measure(self._workload.doing(Task.VALUES), self._base, self._head)
        return bool(differs(self._workload, old, new, key="inputs"))

    def _other_libraries(self) -> str | None:
        """Of those whose code the workload runs, since an environment has any number."""
        old, new = (outcome.get("libraries") or {} for outcome in self._once(Task.OWN_LINES))
        names = [name for name in old if old[name] != new.get(name, old[name])]
        return f"But {', '.join(names)} differs too, so it may be that." if names else None

    def _own_choice(self) -> str | None:
        """The first line of the workload's own code that only one side runs."""
        old, new = self._once(Task.OWN_LINES)
        if not (old.ran and new.ran):
            return None
        only_one = set(map(tuple, old.get("lines"))) ^ set(map(tuple, new.get("lines")))
        return "{}, line {}".format(*min(only_one)) if only_one else None
