"""Searches for a setting that undoes a regression, by comparing the bad build with itself."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.programs import Survey
from jaxwatch.investigate.results import differs
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.investigate.switches import Offer, Setting, candidates
from jaxwatch.metrics import ratio_of
from jaxwatch.model import Build, Comparison, Workaround, Workload
from jaxwatch.probe.reference import OTHER_SCAN

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 45.0
# Shares of the rise: from which a setting is offered, and from which the search ends.
_HELPS, _CURES = 0.5, 0.9
_MOST_PAIRS = 16
_SLOWER_AT_MOST, _SHORTEST_TIMEOUT = 4, 12.0
_SCANS = ("unrolled_scan", "checkpointed_scan")
_UNRELATED_TASKS = ("import", "repeated", "stability")


@dataclass
class Search:
    """For one regression. `changes` are all of its workload's, which a setting may undo too."""

    runner: Runner
    workload: Workload
    change: Comparison
    changes: Sequence[Comparison]
    tried: int = 0
    hints: list[str] = field(default_factory=list)
    found: dict[str, list[Workaround]] = field(default_factory=dict)  # By the series' name.

    def run(self, seconds: float) -> None:
        """It begins no new candidate after that time."""
        change, deadline = self.change, time.monotonic() + seconds
        is_early = change.metric.is_before_xla or change.phase in ("trace", "lower")
        ends = (self.runner.builds.install(build) for build in (change.base, change.head))
        old, new = (Offer.of(environment.interpreter) for environment in ends)
        waiting = candidates(old, new, is_early)
        self._limit_time()
        log.info("Trying up to %d flags and options, for %.0f s", len(waiting), seconds)
        while waiting and time.monotonic() < deadline and not self._is_cured():
            self.tried += 1
            for each, workaround in self._confirmed(waiting.pop(0)):
                self.found.setdefault(each.series.name, []).append(workaround)
        if self._is_cured():
            return
        if waiting:
            self.hints.append(f"{len(waiting)} more settings were not tried. --budget gives time.")
        if change.metric.is_felt and not self.runner.builds.library.distribution:
            self.hints += list(self._scans())

    def _limit_time(self) -> None:
        """What makes a process several times longer, as unrolling may, is no workaround."""
        start = time.monotonic()
        self.runner.measure(self.workload.part_with(self.change.series), self.change.head)
        limit = max(_SHORTEST_TIMEOUT, _SLOWER_AT_MOST * (time.monotonic() - start))
        self.workload = replace(self.workload, timeout=min(self.workload.timeout, limit))

    def _is_cured(self) -> bool:
        return any(each.recovered >= _CURES for each in self.found.get(self.change.series.name, ()))

    def _scans(self) -> Iterator[str]:
        for scan in _SCANS:
            for each, workaround in self._confirmed((OTHER_SCAN, scan)):
                if each is self.change:
                    costs = "".join(f" It makes {text}." for text in workaround.drawbacks)
                    yield (
                        f"{_named((OTHER_SCAN, scan))} removes "
                        f"{workaround.recovered:.0%} of it, with the same result.{costs}"
                    )
                    return

    def _confirmed(self, setting: Setting) -> list[tuple[Comparison, Workaround]]:
        """Each change that a setting undoes, if it undoes the main one."""
        change, head = self.change, self.change.head
        try:
            other = self.runner.builds.install(head.with_settings(dict([setting]))).build
        except BrokenRevision:
            return []
        if not self._looks_better(other):
            return []
        log.info("Confirming %s", _named(setting))
        comparer = Comparer(self.runner, head, other, shortcut=False, most_pairs=_MOST_PAIRS)
        series = [s for s in self.workload.series if s.task not in _UNRELATED_TASKS]
        wanted = dict.fromkeys([*series, change.series])
        measured = {
            c.series: c
            for c in replace(comparer, screen=True).compare([self.workload.only(wanted)])
        }
        undone = [
            (each, found.ratio, share)
            for each in self.changes
            if (found := measured.get(each.series)) and found.verdict == "improvement"
            if found.ratio is not None and (share := _recovered(each, found.ratio)) >= _HELPS
        ]
        if not any(each is change for each, _, _ in undone) or not self._keeps_result(
            other, setting
        ):
            return []
        drawbacks = tuple(
            f"{found.series.key} {found.ratio:.3g} times as large"
            for found in measured.values()
            if found.verdict == "regression"
        )
        return [
            (each, Workaround(dict([setting]), ratio, share, drawbacks))
            for each, ratio, share in undone
        ]

    def _looks_better(self, other: Build) -> bool:
        """One process, and if that is promising, a pair, since the machine's speed moves."""
        change = self.change
        part = self.workload.part_with(change.series).only([change.series])
        (outcome,) = self.runner.measure(part, other)
        value = value_in(outcome, change.series.key)
        if value is None or _recovered(change, ratio_of(change.values[1], value)) < _HELPS / 2:
            return False
        old, new = (
            value_in(o, change.series.key) for o in self.runner.measure(part, change.head, other)
        )
        return bool(old and new is not None and _recovered(change, new / old) >= 0.8 * _HELPS)

    def _keeps_result(self, other: Build, setting: Setting) -> bool:
        """The bad side's or the good side's. That of a script is its program's."""
        change, part = self.change, replace(self.workload, task="values")
        name = _named(setting)
        if part.tolerance == math.inf:
            self.hints.append(f"The result with {name} was not checked, as asked.")
            return True
        if part.case.is_script:
            own = (
                [change.series.program]
                if change.series.program and not change.series.is_loop
                else []
            )
            names = (
                own or Survey.of(self.runner, self.workload, change.base, change.head).shared()[:1]
            )
            part = replace(part, task="program_values", case=replace(part.case, programs=names))
        new, bad, again, good = self.runner.measure(
            part, other, change.head, change.head, change.base
        )
        if all(isinstance(each, dict) for each in (new, bad, again)):
            if any(isinstance(e, dict) and not differs(part, e, new) for e in (bad, good)):
                return True
            if not differs(part, bad, again):
                self.hints.append(f"{name} does not count, because it changes the result.")
                return False
        failures = [str(each) for each in (new, bad, again) if not isinstance(each, dict)]
        why = failures[0].rstrip(".") if failures else "it differs from run to run. Seed the inputs"
        self.hints.append(
            f"{name} lowers the cost, but does not count, because the result could not be "
            f"compared: {why}. --ignore-result waives that check."
        )
        return False


def _named(setting: Setting) -> str:
    variable, value = setting
    return (
        f"scan_impls.{value} in place of lax.scan" if variable == OTHER_SCAN else "=".join(setting)
    )


def _recovered(change: Comparison, ratio: float) -> float:
    """The share of the rise that goes, if the bad side's value changes by this ratio."""
    return min(1.0, (1 - ratio) / (1 - 1 / (change.ratio or 1.0)))
