"""`jaxwatch shrink`: takes from a file's code for as long as the same regression remains."""

import ast
import itertools
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.results import compare_results
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.trial import Sighting, Trial, is_same_failure, share_of
from jaxwatch.metrics import RESULT, RUN_TIME, Threshold, ratio_of
from jaxwatch.model import Comparison, Workload
from jaxwatch.probe import case_text
from jaxwatch.probe.subjects import CaseFile, UsersFile
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads import reductions, standalone
from jaxwatch.workloads.case_files import workload_of_case

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 180.0
_MOST_CALLS_TRIED = 3
_SLOWER_AT_MOST, _SHORTEST_TIMEOUT = 4, 15.0  # An edit may well make a loop endless.
_VISIBLE_SECONDS = 1e-4  # Under plain Python, a smaller rise is lost in the dispatch's scatter.
# Of the last version's rise. Halving a size keeps half, and a lesser slowdown beside it does not.
_RISE_KEPT = 0.35
_EMPTY_CASE = "import numpy\ndef build(): return (lambda x: -x), (numpy.ones(1, 'f'),)"
_EMPTY_SCRIPT = "import jax\njax.jit(lambda x: -x)(1.0)"


@dataclass
class Shrinking:
    """The search for a smaller version of the code behind one change.

    Each version runs in a sandbox without a network, where it stands in for the user's file.
    """

    runner: Runner
    workload: Workload
    file: UsersFile
    change: Comparison
    kept: list[ast.Module] = field(default_factory=list)  # Each smaller than the one before.
    is_finished: bool = False
    changed_files: list[str] = field(default_factory=list)  # By a version that was passed over.
    _tried: set[str] = field(default_factory=set)
    _timeout: float = math.inf
    _rise: float = 0.0  # In the last version that was kept.
    _overheads: dict[str, float] = field(default_factory=dict)  # By empty program.

    def run(self, seconds: float) -> tuple[Workload, Comparison] | None:
        """Find the smallest version that writes no file and is confirmed, with that comparison."""
        deadline = time.monotonic() + seconds
        self._start()
        while not self.is_finished and time.monotonic() < deadline:
            count = len(self.kept)
            for each in self._passes():
                while any(map(self._keep, self._until(deadline, each(self.kept[-1])))):
                    pass
            self.is_finished = len(self.kept) == count and time.monotonic() < deadline
        log.info("Confirming the result")
        back = 1
        while back < 2 * len(self.kept):  # A lucky sample may have let a step through.
            version, change = self._version(self.kept[-min(back, len(self.kept))])
            version = replace(version, timeout=self.workload.timeout)
            if self._writes_nothing(version) and (found := self._confirmed(version, change)):
                return version, found
            back *= 2
        return None

    def _start(self) -> None:
        tree, start = standalone.code_of(self.file), time.monotonic()
        self.kept.append(tree)
        if self._shows_it(tree) and self.change.verdict != "timeout":
            self._timeout = max(_SHORTEST_TIMEOUT, _SLOWER_AT_MOST * (time.monotonic() - start))
        if self.file.runs_whole and (program := self.change.series.program):
            # One call of the slow function makes a far better reproducer than a whole run.
            cases = standalone.as_cases(tree, program.partition(" #")[0])
            any(map(self._keep, itertools.islice(cases, _MOST_CALLS_TRIED)))
        self._keep(self.kept[-1])

    def _passes(self) -> list[reductions.Pass]:
        """The kinds of reduction. Sizes come last, because they use up the margin."""
        return [
            reductions.without_outputs,
            reductions.without_statements,
            lambda tree: reductions.with_inputs(tree, self._arrays(tree)),
            reductions.without_arguments,
            reductions.without_operations,
            reductions.with_smaller_sizes,
        ]

    def _until(self, deadline: float, trees: Iterator[ast.Module]) -> Iterator[ast.Module]:
        return itertools.takewhile(lambda _: time.monotonic() < deadline, trees)

    def _keep(self, tree: ast.Module) -> bool:
        text = ast.unparse(ast.fix_missing_locations(reductions.without_dead_code(tree)))
        if text in self._tried:
            return False
        self._tried.add(text)
        if is_kept := self._shows_it(tree := ast.parse(text)):
            self.kept.append(tree)
            log.info("It remains in %d lines, %d characters", text.count("\n") + 1, len(text))
        return is_kept

    def _version(self, tree: ast.Module) -> tuple[Workload, Comparison]:
        """Some code as a workload, and the change as that workload would name it."""
        workload, file, change = self.workload, self.file, self.change
        if file.runs_whole and case_text.is_case_file(tree):
            file = CaseFile(str(Path(file.path).with_suffix(".py")))
            workload = workload_of_case(workload.name, file, workload.requirements)
            series = next(
                each for each in (*workload.series, change.series) if each.metric is change.metric
            )
            change = replace(change, series=series)
        subject = file.with_text(ast.unparse(tree) + "\n")
        timeout = min(self.workload.timeout, self._timeout)
        return replace(workload, subject=subject, timeout=timeout), change

    def _sighting(self, tree: ast.Module, is_screening: bool = True) -> Sighting:
        (workload, change), bar = self._version(tree), 0.5
        if change.is_step:
            workload, bar = workload.only([change.series]), share_of(change, _least_ratio(change))
        trial = Trial(self.runner, workload, change.base, change.head)
        return trial.shows(change, bar, expected="no" if is_screening else None)

    def _shows_it(self, tree: ast.Module) -> bool:
        """Whether a version has the same regression, and not just any."""
        seen, change = self._sighting(tree), self.change
        if seen.answer != "yes" or change.metric is RESULT:
            return seen.answer == "yes"
        if not seen.values:
            return is_same_failure(seen.reason, change.reason)
        if self._is_endless(tree) and not self._is_endless(self.kept[0]):
            return False
        before, after = seen.values
        is_whole = self.file.runs_whole and not case_text.is_case_file(tree)
        own = max(after - self._overhead(_EMPTY_SCRIPT if is_whole else _EMPTY_CASE), 0)
        is_large = after - before >= max(_least_rise(change), _RISE_KEPT * self._rise)
        if is_same := is_large and ratio_of(before, own) >= _least_ratio(change):
            self._rise = after - before
        return is_same

    def _is_endless(self, tree: ast.Module) -> bool:
        """Whether a script had to be stopped. An edit may take the end out of a loop."""
        if not (version := self._version(tree)[0]).subject.runs_whole:
            return False
        outcomes = self.runner.measure_once(version, self.change.base, self.change.head)
        return any(each.get("stopped_after") for each in outcomes)

    def _overhead(self, empty: str) -> float:
        """How much more any program costs. Shrunk far enough, code would show that alone."""
        if empty not in self._overheads:
            old, new = self._sighting(ast.parse(empty), is_screening=False).values or (0, 0)
            before, after = self.change.values
            self._overheads[empty] = new - old if 0 < new - old < (after - before) / 2 else 0.0
        return self._overheads[empty]

    def _writes_nothing(self, version: Workload) -> bool:
        """Whether it leaves the user's files alone, since they will run it without a sandbox."""
        outcomes = self.runner.measure_once(version, self.change.base, self.change.head)
        changed = [path for each in outcomes for path in each.get("changed_files") or ()]
        self.changed_files = self.changed_files or changed
        return not changed

    def _confirmed(self, version: Workload, change: Comparison) -> Comparison | None:
        ends = change.base, change.head
        if change.metric is RESULT:
            found, _ = compare_results(self.runner, version, *ends)
        elif change.is_step:
            comparer = Comparer(self.runner, *ends, shortcut=False)
            (found,) = comparer.compare([version.only([change.series])])
        elif (seen := Trial(self.runner, version, *ends).shows(change)).answer == "yes":
            found = replace(change, reason=seen.reason)
        else:
            return None
        found = replace(found, series=replace(found.series, workload=self.change.workload))
        return found if found.verdict == change.verdict else None

    def _arrays(self, tree: ast.Module) -> reductions.Arrays:
        part = self._version(tree)[0].doing(Task.LOCAL_ARRAYS)
        listed = self.runner.measure(part, self.change.base)[0].get("arrays") or []
        return {(function, name): (shape, dtype) for function, name, shape, dtype in listed}


def _least_ratio(change: Comparison) -> float:
    """Half of it, or less of a very large one, but never so little that it is no regression."""
    ratio = min(change.ratio or math.inf, 100.0)
    return max(math.sqrt(ratio), min(ratio / 2, 10.0), min(_threshold(change).ratio * 1.05, ratio))


def _least_rise(change: Comparison) -> float:
    before, after = change.values
    visible = min(_VISIBLE_SECONDS, (after - before) / 2) if change.metric is RUN_TIME else 0
    return max(_threshold(change).difference, visible)


def _threshold(change: Comparison) -> Threshold:
    return change.metric.threshold(change.base.shares_jaxlib_with(change.head))
