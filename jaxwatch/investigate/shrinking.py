"""`jaxwatch shrink`: takes from a file's code for as long as the same regression remains."""

import ast
import itertools
import logging
import math
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.investigate.cases import status_change
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.results import result_change, result_difference
from jaxwatch.investigate.runner import Runner, value_in, values_in
from jaxwatch.metrics import RESULT, RUN_TIME, STATUS, Threshold, ratio_of
from jaxwatch.model import Comparison, Series, Workload
from jaxwatch.probe import case_text
from jaxwatch.workloads import reductions, standalone
from jaxwatch.workloads.case_files import workload_of_file

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 180.0
_ROUNDS, _MOST_CALLS_TRIED = 3, 3
_SLOWER_AT_MOST, _SHORTEST_TIMEOUT = 4, 15.0  # An edit may well make a loop endless.
_VISIBLE_SECONDS = 1e-4  # Under plain Python, a smaller rise is lost in the dispatch's scatter.
_EMPTY_CASE = "import numpy\ndef build(): return (lambda x: -x), (numpy.ones(1, 'f'),)"
_EMPTY_SCRIPT = "import jax\njax.jit(lambda x: -x)(1.0)"


@dataclass
class Shrinking:
    """The search for a smaller version of the code behind one change.

    Each version runs in a sandbox without a network, where it stands in for the user's file.
    """

    runner: Runner
    workload: Workload
    change: Comparison
    kept: list[ast.Module] = field(default_factory=list)  # Each smaller than the one before.
    is_finished: bool = False
    changed_files: list[str] = field(default_factory=list)  # By a version that was passed over.
    _tried: set[str] = field(default_factory=set)
    _timeout: float = math.inf
    _overheads: dict[str, float] = field(default_factory=dict)  # By empty program.

    def run(self, seconds: float) -> tuple[Workload, Comparison] | None:
        """The smallest version that writes no file and is confirmed, with that comparison."""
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
            tree = self.kept[-min(back, len(self.kept))]
            if self._writes_nothing(tree) and (found := self._confirmed(tree)):
                return replace(self._written(tree)[0], timeout=self.workload.timeout), found
            back *= 2
        return None

    def _start(self) -> None:
        tree, start = standalone.code_of(self.workload.case), time.monotonic()
        self.kept.append(tree)
        if self._shows_it(tree) and self.change.verdict != "timeout":
            self._timeout = max(_SHORTEST_TIMEOUT, _SLOWER_AT_MOST * (time.monotonic() - start))
        if self.workload.case.is_script and (program := self.change.series.program):
            # One call of the slow function makes a far better reproducer than a whole run.
            cases = standalone.as_cases(tree, program.partition(" #")[0])
            any(map(self._keep, itertools.islice(cases, _MOST_CALLS_TRIED)))
        self._keep(self.kept[-1])

    def _passes(self) -> list[reductions.Pass]:
        """Sizes come last, because they use up the margin."""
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

    def _written(self, tree: ast.Module) -> tuple[Workload, Series]:
        """As a workload, with the series that stands for the change's."""
        own, series = self.workload, self.change.series
        if own.case.is_script and case_text.is_case_file(tree):
            whole = workload_of_file(Path(own.case.path), None)
            series = next(each for each in whole.series if each.metric is series.metric)
            own = replace(own, case=whole.case, series=whole.series)
        path = str(Path(own.case.path).with_suffix(".py"))
        case = replace(own.case, path=path, params=(), cells="", text=ast.unparse(tree) + "\n")
        return replace(own, case=case, timeout=min(own.timeout, self._timeout)), series

    def _writes_nothing(self, tree: ast.Module) -> bool:
        """Whether it leaves the user's files alone, since they will run it without a sandbox."""
        ends = self.change.base, self.change.head
        outcomes = self.runner.measure_once(self._written(tree)[0], *ends)
        changed = [path for each in outcomes for path in values_in(each).get("changed_files", ())]
        self.changed_files = self.changed_files or changed
        return not changed

    def _shows_it(self, tree: ast.Module) -> bool:
        (workload, series), change = self._written(tree), self.change
        ends = change.base, change.head
        if change.metric is RESULT:
            return bool(result_difference(self.runner, workload, *ends, []))
        if not change.is_step:
            part = workload if change.metric is STATUS else workload.only([series])
            good, bad = self.runner.measure(part, *ends)
            return isinstance(good, dict) and _without_place(str(bad)) == _without_place(
                change.reason
            )
        bar, ratios = _least_ratio(change), list[float]()
        overhead = self._overhead(_EMPTY_SCRIPT if workload.case.is_script else _EMPTY_CASE)
        for old, new in self._pairs(workload, series):
            if old is None or new is None or (not ratios and new - old < _least_rise(change)):
                return False
            ratios.append(ratio_of(old, max(new - overhead, 0)))
            if ratios[0] > 2 * bar or ratios[0] < 0.8 * bar:
                break
        return statistics.median(ratios) >= bar

    def _pairs(self, workload: Workload, series: Series) -> Iterator[list[float | None]]:
        part, change = workload.only([series]), self.change
        for number in range(1 if change.metric.is_exact else _ROUNDS):
            outcomes = self.runner.pair(part, change.base, change.head, number)
            yield [value_in(each, series.key) for each in outcomes]

    def _overhead(self, empty: str) -> float:
        """How much more any program costs. Shrunk far enough, code would show that alone."""
        if empty not in self._overheads:
            pairs = self._pairs(*self._written(ast.parse(empty)))
            rises = [new - old for old, new in pairs if old is not None and new is not None]
            rise, (before, after) = statistics.median(rises or [0]), self.change.values
            is_another = 0 < rise < (after - before) / 2
            self._overheads[empty] = rise if is_another else 0.0
        return self._overheads[empty]

    def _confirmed(self, tree: ast.Module) -> Comparison | None:
        (workload, series), change = self._written(tree), self.change
        workload, ends = (
            replace(workload, timeout=self.workload.timeout),
            (change.base, change.head),
        )
        if change.metric is RESULT:
            found = result_change(self.runner, workload, *ends, [])
        elif change.metric is STATUS:
            found = status_change(self.runner, workload, *ends)
        else:
            comparer = Comparer(self.runner, *ends, shortcut=False)
            (found,) = comparer.compare([workload.only([series])])
        if not found or found.verdict != change.verdict:
            return None
        return replace(found, series=replace(found.series, workload=change.workload))

    def _arrays(self, tree: ast.Module) -> reductions.Arrays:
        part = replace(self._written(tree)[0], task="local_arrays")
        (outcome,) = self.runner.measure(part, self.change.base)
        listed = outcome["arrays"] if isinstance(outcome, dict) else []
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


def _without_place(failure: str) -> str:
    """What stays the same as the code moves and its sizes change."""
    return re.sub(
        r"\d+", "", re.sub(r"^.*?, line \d+( \(.*?\))?: (?=\w+(Error|Exception)|it )", "", failure)
    )[:60]
