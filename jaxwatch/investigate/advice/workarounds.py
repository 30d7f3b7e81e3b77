"""Searches for a setting under which the bad build no longer shows its regression."""

import json
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.analysis.conclusion import FELT, rank_of
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.advice.switches import Setting, Switches, candidates
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.results import Difference, differs, result_difference
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.survey import can_replay, saved_by
from jaxwatch.investigate.trial import Trial, share_of
from jaxwatch.metrics import RUN_TIME
from jaxwatch.model import Build, Comparison, Workaround, Workload
from jaxwatch.probe.tasks import BEYOND_ONE_CALL, Task
from jaxwatch.probe.variables import COMPILER_OPTIONS, OTHER_SCAN

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 45.0
# Shares of the rise: from which a setting is offered, and from which the search ends.
_HELPS, _CURES = 0.25, 0.9
_MOST_PAIRS = 16
_SLOWER_AT_MOST, _SHORTEST_TIMEOUT = 4, 12.0
_SCANS = ("unrolled_scan", "checkpointed_scan")


@dataclass
class Search:
    """The search for one change. `changes` are all of its workload's, which may go away too."""

    runner: Runner
    workload: Workload
    change: Comparison
    changes: Sequence[Comparison]
    tried: int = 0
    hints: list[str] = field(default_factory=list)
    found: dict[str, list[Workaround]] = field(default_factory=dict)  # By the series' name.

    def run(self, seconds: float) -> None:
        """Try one setting after the other, and begin no new one after that many seconds."""
        change, deadline, builds = self.change, time.monotonic() + seconds, self.runner.builds
        is_early = change.metric.is_before_xla or change.phase in ("trace", "lower")
        old, new = (Switches.of(builds.install(b).interpreter) for b in (change.base, change.head))
        waiting = candidates(old, new, is_early, builds.conditions.backend)
        if not change.is_step:  # An exception is most often JAX's own, so its options come first.
            waiting.sort(key=lambda setting: setting[0] == "XLA_FLAGS")
        self._limit_time()
        log.info("Trying up to %d flags and options, for %.0f s", len(waiting), seconds)
        while waiting and time.monotonic() < deadline and not self._is_cured():
            self.tried += 1
            for each, workaround in self._cures(waiting.pop(0)):
                workaround = self._for_one_function(workaround) if each is change else workaround
                self.found.setdefault(each.series.name, []).append(workaround)
        self._warn_of_own_flags()
        if self._is_cured():
            return
        if waiting:
            self.hints.append(f"{len(waiting)} more settings were not tried. --budget gives time.")
        if (
            change.is_step
            and change.series.unit in FELT
            and change.metric.phase in (None, "run")
            and not builds.library.distribution
        ):
            self._try_other_scans()

    def _limit_time(self) -> None:
        """What makes a process several times longer, as unrolling may, is no workaround."""
        start, change = time.monotonic(), self.change
        part = self.workload.part_with(change.series) if change.is_step else self.workload
        self.runner.measure(part, change.head if change.is_step else change.base)
        limit = max(_SHORTEST_TIMEOUT, _SLOWER_AT_MOST * (time.monotonic() - start))
        self.workload = replace(self.workload, timeout=min(self.workload.timeout, limit))

    def _warn_of_own_flags(self) -> None:
        """Here flags add up. Under plain Python, one value of XLA_FLAGS replaces the other."""
        if not any("XLA_FLAGS" in w.env for w in self.found.get(self.change.series.name, ())):
            return
        file, conditions = self.workload.subject.own_file, self.runner.builds.conditions
        if file and b"XLA_FLAGS" in (path := Path(file.path)).read_bytes():
            self.hints.append(
                f"Add the flag to the XLA_FLAGS that {path.name} sets, which win over the shell's."
            )
        elif "XLA_FLAGS" in dict(conditions.inherited + self.change.head.settings):
            self.hints.append("Add the flag to the XLA_FLAGS that you have. It was run with them.")

    def _is_cured(self) -> bool:
        return any(each.recovered >= _CURES for each in self.found.get(self.change.series.name, ()))

    def _try_other_scans(self) -> None:
        for scan in _SCANS:
            for each, workaround in self._cures((OTHER_SCAN, scan)):
                if each is self.change:
                    costs = "".join(f" It makes {text}." for text in workaround.drawbacks)
                    self.hints.append(
                        f"{_named((OTHER_SCAN, scan))} removes "
                        f"{workaround.recovered:.0%} of it, with the same result.{costs}"
                    )
                    return

    def _for_one_function(self, workaround: Workaround) -> Workaround:
        """Add that the flag works as an option of the slow function alone, where it does."""
        flag, series = workaround.env.get("XLA_FLAGS"), self.change.series
        function = (series.program or "").partition(" #")[0]
        if not flag or series.is_loop or (self.workload.subject.runs_whole and not function):
            return workaround
        name, _, value = flag.removeprefix("--").partition("=")
        options = {name: {"true": True, "false": False}.get(value, value)}
        other = self._with((COMPILER_OPTIONS, json.dumps([function, options])))
        if other and self._is_without_it(other, 0.8 * workaround.recovered, is_screening=False):
            return replace(workaround, compiler_options=options)
        return workaround

    def _with(self, setting: Setting) -> Build | None:
        try:
            return self.runner.builds.install(self.change.head.with_settings(dict([setting]))).build
        except BrokenRevision:
            return None

    def _is_without_it(self, other: Build, recovered: float, is_screening: bool = True) -> bool:
        """Whether a build has lost at least that share of the rise, or else the failure."""
        change, workload, bar = self.change, self.workload, 0.5
        if change.is_step:
            workload, ratio = workload.only([change.series]), min(change.ratio or 1.0, 1e9)
            bar = share_of(change, ratio - recovered * (ratio - 1))
        trial = Trial(self.runner, workload, change.base, other)
        return trial.shows(change, bar, expected="yes" if is_screening else None).answer == "no"

    def _leaves_the_replay_alone(self, setting: Setting, other: Build) -> bool:
        """Whether one of XLA's flags does nothing for a script's program, which spares a run."""
        change, name = self.change, str(self.change.series.program)
        is_of_a_program = change.is_step and change.series.of_one_program
        if not (setting[0] == "XLA_FLAGS" and is_of_a_program and self.workload.subject.runs_whole):
            return False
        if not can_replay(self.runner, self.workload, name, change.head):
            return False
        task = Task.REPLAY if change.metric is RUN_TIME else Task.REPLAY_COMPILING
        replay = saved_by(self.runner, self.workload, change.head).doing(task, [name])
        without, new = self.runner.pair(replay, change.head, other, self.tried)
        before, after = (each.get(change.metric.name) for each in (without, new))
        if not before or before < change.values[0] + change.rise / 2:  # It does not show there.
            return False
        return after is None or before - after < _HELPS / 2 * (before - change.values[0])

    def _cures(self, setting: Setting) -> list[tuple[Comparison, Workaround]]:
        """Each change that a setting undoes, if it undoes the main one and is worth its price."""
        change, name = self.change, _named(setting)
        if not (other := self._with(setting)) or self._leaves_the_replay_alone(setting, other):
            return []
        if not self._is_without_it(other, _HELPS):
            return []
        log.info("Confirming %s", name)
        # Against the bad side, unless that does not run.
        reference = change.head if change.is_step else change.base
        comparer = Comparer(self.runner, reference, other, shortcut=False, most_pairs=_MOST_PAIRS)
        series = [each for each in self.workload.series if each.task not in BEYOND_ONE_CALL]
        wanted = dict.fromkeys([*series, *[change.series] * change.is_step])
        measured = {each.series: each for each in comparer.compare([self.workload.only(wanted)])}
        undone = [(change, None, 1.0)] * (not change.is_step) + [
            (each, found.ratio, share)
            for each in self.changes
            if each.is_step and (found := measured.get(each.series))
            if found.verdict == "improvement" and (share := _recovered(each, found)) >= _HELPS
        ]
        drawbacks = [each for each in measured.values() if each.direction == "worse"]
        if not any(each is change for each, _, _ in undone) or any(d.failure for d in drawbacks):
            return []
        drawbacks = [each for each in drawbacks if each.is_step]
        prices = tuple(map(_price, drawbacks))
        gain = measured.get(change.series) if change.is_step else change
        if gain and any(rank_of(each) > rank_of(gain) for each in drawbacks):
            self.hints.append(f"{name} helps, but does more harm: it makes {', '.join(prices)}.")
            return []
        if not self._keeps_result(other, name):
            return []
        return [
            (each, Workaround(dict([setting]), ratio, share, prices, (change.head.label,)))
            for each, ratio, share in undone
        ]

    def _keeps_result(self, other: Build, name: str) -> bool:
        """Whether a build computes what one of the two sides does."""
        change = self.change
        if self.workload.tolerance == math.inf:
            self.hints.append(f"The result with {name} was not checked, as asked.")
            return True
        sides = [change.head, change.base] if change.is_step else [change.base]
        if self.workload.subject.runs_whole:
            return self._keeps_each_programs_result(sides, other, name)
        part = self.workload.doing(Task.VALUES)
        new, again, *known = self.runner.measure(part, other, sides[0], *sides)
        if all(each.ran for each in (new, again, known[0])):
            if any(each.ran and not differs(part, each, new) for each in known):
                return True
            if not differs(part, known[0], again):
                self.hints.append(f"{name} does not count, because it changes the result.")
                return False
        failures = [each.reason for each in (new, again, known[0]) if not each.ran]
        why = failures[0].rstrip(".") if failures else "it differs from run to run. Seed the inputs"
        return self._counts_unchecked(name, why)

    def _keeps_each_programs_result(self, sides: Sequence[Build], other: Build, name: str) -> bool:
        found = []
        for side in sides:
            found.append(result_difference(self.runner, self.workload, side, other))
            if found[-1] == Difference():
                return True
        if found[0].words:
            self.hints.append(f"{name} does not count, because it changes the result.")
            return False
        return self._counts_unchecked(name, found[0].why_unsure)

    def _counts_unchecked(self, name: str, why: str) -> bool:
        if not self.change.is_step:  # Running at all is worth more than that doubt.
            self.hints.append(f"The result with {name} could not be compared: {why}.")
            return True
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


def _price(drawback: Comparison) -> str:
    """Complete the sentence "It makes ..." on what a setting costs."""
    effect = f"{drawback.ratio:.3g} times as large" if drawback.before else "rise from 0"
    return f"{drawback.series.key} {effect}"


def _recovered(change: Comparison, cure: Comparison) -> float:
    """The share of a regression's rise that goes with a change from its bad side."""
    return min(1.0, (1 - (cure.ratio or 0.0)) / (1 - 1 / (change.ratio or 1.0)))
