"""The one operation: compares two builds, on exact metrics once and on all others in pairs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace

from jaxwatch.analysis import paired
from jaxwatch.analysis.hlo_diff import hlo_change
from jaxwatch.analysis.judging import judge, with_phases
from jaxwatch.investigate.runner import Runner, reading_in, values_in
from jaxwatch.metrics import FIRST_CALL, FIRST_CALL_PHASES
from jaxwatch.model import Build, Comparison, HloChange, Pair, Series, Workload
from jaxwatch.probe.client import Outcome, ProbeFailure

log = logging.getLogger(__name__)

# Forks share their parent's memory layout, which can favour one side by a few percent.
ROUNDS_PER_PARENT = 4
_LOWERING_PHASES = [metric for metric in FIRST_CALL_PHASES if metric.is_before_xla]


@dataclass
class Comparer:
    """Compares a head with a base."""

    runner: Runner
    base: Build
    head: Build
    factor: float | None = None  # In place of every threshold's ratio.
    shortcut: bool = True  # Whether a program that is the same on both sides goes untimed.
    screen: bool = False  # Whether a few pairs may clear a series, as in a sweep of releases.
    ignores_names: bool = False  # Whether a text's length is judged without the names in it.
    most_pairs: int | None = None  # After which a series is left unconfirmed.
    on_settled: Callable[[Comparison], None] = lambda _: None
    _same_program: dict[str, bool] = field(default_factory=dict)
    _hlo: dict[str, HloChange | None] = field(default_factory=dict)
    _logged: set[tuple[str, str]] = field(default_factory=set)

    def compare(self, workloads: Sequence[Workload]) -> list[Comparison]:
        """A comparison for each of the workloads' series."""
        parts = [part for workload in workloads for part in workload.by_task()]
        exact = [p for p in parts if all(metric.is_exact for metric in p.metrics)]
        memory = [p for p in parts if {metric.noise for metric in p.metrics} == {"memory"}]
        if len(exact) > 1:
            log.info("Measuring %d cases once on each side", len(exact) + len(memory))
        found, to_pair = [], []
        for part in exact + memory:
            before, after = self.runner.measure_once(part, self.base, self.head)
            once = [self.judge(series, before, after) for series in part.series]
            if part in exact:
                self._note_programs(part, before, after)
            else:  # Memory varies little, so one pair clears it.
                to_pair.append(part.only(each.series for each in once if each.is_step))
            for each in once:
                if part in exact or not each.is_step:
                    found.append(each)
                    self.on_settled(each)
        for part in parts:
            if part not in exact and part not in memory:
                to_pair.append(self._without_known_series(part, found))
        found += self._alternate(to_pair)
        return with_phases([replace(c, hlo=self._hlo.get(c.workload)) for c in found])

    def judge(self, series: Series, before: Outcome, after: Outcome) -> Comparison:
        """The verdict of one process on each side."""
        if isinstance(after, ProbeFailure):
            message = (series.workload, f"{after.details}\n{after}".strip())
            if message not in self._logged:
                self._logged.add(message)
                log.warning("%s failed:\n%s", *message)
        found = self._judge(series, before, after, series.metric.name)
        # Where both sides fail at a late stage, or only the names differ, another value tells more.
        if found.verdict == "still_failing":
            early = self._judge(series, values_in(before), values_in(after), series.metric.name)
            found = found if early.ratio is None else early
        if self.ignores_names and found.ratio is not None:
            key = f"{series.metric.name} without names"
            bare = self._judge(series, values_in(before), values_in(after), key)
            if bare.ratio is not None and bare.verdict != found.verdict:
                return replace(bare, reason="without the names of functions")
        return found

    def _judge(self, series: Series, before: Outcome, after: Outcome, key: str) -> Comparison:
        old, new = reading_in(before, key, self.base), reading_in(after, key, self.head)
        return judge(series, old, new, self.factor)

    def _alternate(self, parts: Sequence[Workload]) -> list[Comparison]:
        """Takes a pair of each open workload in turn, so a burst of noise is spread over all."""
        samples: dict[Series, list[Pair]] = {s: [] for part in parts for s in part.series}
        tests, found, number = len(samples), [], 0
        while samples:
            if number % ROUNDS_PER_PARENT == 0:
                log.info("Pair %d: %d of %d benchmarks open", number + 1, len(samples), tests)
                if number:
                    self.runner.restart()
            for part in parts:
                if not (needed := part.only(s for s in part.series if s in samples)).series:
                    continue
                before, after = self.runner.pair(needed, self.base, self.head, number)
                if number and isinstance(before, Exception):  # The base's mishap is no verdict.
                    before, after = self.runner.pair(needed, self.base, self.head, number)
                for series in needed.series:
                    latest = self.judge(series, before, after)
                    if done := self._add_pair(latest, samples[series], tests):
                        found.append(done)
                        self.on_settled(done)
                        del samples[series]
            number += 1
        return found

    def _add_pair(self, latest: Comparison, taken: list[Pair], tests: int) -> Comparison | None:
        """The final comparison, once the pairs that were taken allow one."""
        if latest.ratio is None:
            is_mishap = taken and latest.before is None
            return replace(latest, verdict="unconfirmed") if is_mishap else latest
        taken.append(latest.values)
        threshold = latest.metric.threshold(self.base.shares_jaxlib_with(self.head), self.factor)
        verdict = paired.judge(taken, threshold, tests, self.screen)
        if verdict is None and len(taken) != self.most_pairs:
            return None
        found = asdict(paired.estimate(taken))
        return replace(latest, verdict=verdict or "unconfirmed", samples=tuple(taken), **found)

    def _note_programs(self, workload: Workload, before: Outcome, after: Outcome) -> None:
        self._same_program[workload.name] = False
        if isinstance(before, dict) and isinstance(after, dict):
            self._same_program[workload.name] = all(
                key in before and before[key] == after.get(key)
                for key in ("program_digest", "settings_digest")
            )
            if change := hlo_change(before.get("hlo_text", ""), after.get("hlo_text", "")):
                self._hlo[workload.name] = change

    def _without_known_series(self, part: Workload, found: list[Comparison]) -> Workload:
        """With one program and one set of options, only tracing and lowering can have changed."""
        # Never between JAX revisions: dispatch is Python code, and is not in the program's text.
        is_same_jax = self.base.pinned_jax and self.base.pinned_jax == self.head.pinned_jax
        if not (self.shortcut and is_same_jax and part.task in ("warm_call", "first_call")):
            return part
        if part.name not in self._same_program:
            lowering = replace(part, task="lowered")
            self._note_programs(part, *self.runner.measure(lowering, self.base, self.head))
        if not self._same_program[part.name]:
            return part
        phases = {s.metric: s for s in part.series if s.metric in _LOWERING_PHASES}
        for series in part.series:
            if series.metric not in _LOWERING_PHASES:
                phase = series.metric.phase
                found.append(Comparison(series, self.base, self.head, "same_program", phase=phase))
            for metric in _LOWERING_PHASES if series.metric is FIRST_CALL else ():
                name = f"{series.name} [{metric.name}]"
                phases.setdefault(metric, replace(series, name=name, metric=metric))
        return part.only(replace(series, task="first_lowering") for series in phases.values())
