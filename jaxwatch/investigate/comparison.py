"""The one operation: compares two builds, on exact metrics once and on all others in pairs."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace

from jaxwatch.analysis import paired
from jaxwatch.analysis.hlo_diff import hlo_change
from jaxwatch.analysis.judging import judge, with_phases
from jaxwatch.investigate import failures
from jaxwatch.investigate.programs import COSTLY
from jaxwatch.investigate.runner import Runner, reading_in
from jaxwatch.metrics import FIRST_CALL, FIRST_CALL_PHASES, ratio_of
from jaxwatch.model import (
    Build,
    Comparison,
    HloChange,
    Pair,
    Series,
    Verdict,
    Workload,
)
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import SHARING_A_COMPILATION, Task

log = logging.getLogger(__name__)

# Forks share their parent's memory layout, which can favour one side by a few percent.
ROUNDS_PER_PARENT = 4
# After a confirmed regression in a costly workload, its other series get pairs only for this long.
PATIENCE_SECONDS = 20.0
OUT_OF_TIME = "no more pairs were spent on it"
_MOST_COSTLY_PAIRS, _ATTEMPTS_AT_A_PAIR = 24, 3
_LONG_ROUND_SECONDS, _LONG_CALL_SECONDS = 5.0, 0.5
_JITTER = 0.01  # Of an exact metric. The count of Python calls has some.
_LOWERING_PHASES = [metric for metric in FIRST_CALL_PHASES if metric.is_before_xla]


@dataclass
class Comparer:
    """Compares a head with a base."""

    runner: Runner
    base: Build
    head: Build
    factor: float | None = None  # In place of every threshold's ratio.
    shortcut: bool = True  # Whether a program that is the same on both sides goes untimed.
    ignores_names: bool = False  # Whether a text's length is judged without the names in it.
    most_pairs: int | None = None  # After which a series is left unconfirmed.
    patience: float = math.inf  # Most seconds for pairs, once a regression has given the verdict.
    on_settled: Callable[[Comparison], None] = lambda _: None
    _same_program: dict[str, bool] = field(default_factory=dict)
    _hlo: dict[tuple[str, str | None], HloChange | None] = field(default_factory=dict)
    _logged: set[tuple[str, str]] = field(default_factory=set)

    def compare(self, workloads: Sequence[Workload]) -> list[Comparison]:
        """Compare each series: once where that settles it, and otherwise in alternating pairs."""
        parts = [part for workload in workloads for part in workload.by_task()]
        # These go last, because they reuse the lowered texts of all earlier processes.
        stability_parts = [part for part in parts if part.task is Task.STABILITY]
        once = [p for p in parts if p not in stability_parts and all(map(_varies_little, p.series))]
        if len(once) > 2 and len(workloads) > 1:
            log.info("Measuring %d cases once on each side", len(once))
        found: list[Comparison] = []
        once.sort(key=lambda part: not all(metric.is_exact for metric in part.metrics))
        to_pair = [self._once(part, found) for part in once]
        to_pair += [
            self._without_known_series(p, found) for p in parts if p not in once + stability_parts
        ]
        self._alternate(_with_shared_compilations(to_pair), found)
        for part in stability_parts:
            self._once(part, found)
        return with_phases(
            [replace(c, hlo=self._hlo.get((c.workload, c.series.program))) for c in found]
        )

    def judge(self, series: Series, before: Outcome, after: Outcome) -> Comparison:
        """The verdict of one process on each side."""
        if after.failure:
            message = (series.workload, f"{after.details}\n{after.reason}".strip())
            if message not in self._logged:
                self._logged.add(message)
                log.warning("%s failed:\n%s", *message)
        found = self._judge(series, before, after, series.key)
        # Where both sides fail at a late stage, or only the names differ, another value tells more.
        if found.verdict == "still_failing":
            early = self._judge(series, Outcome(before.values), Outcome(after.values), series.key)
            found = found if early.ratio is None else early
        if self.ignores_names and found.ratio is not None:
            key = f"{series.metric.name} without names"
            bare = self._judge(series, Outcome(before.values), Outcome(after.values), key)
            if bare.ratio is not None and bare.verdict != found.verdict:
                return replace(bare, reason="without the names of functions")
        return found

    def _once(self, part: Workload, found: list[Comparison]) -> Workload:
        """Run one process on each side. Add what that settles to `found`, and return the rest."""
        ends = self.base, self.head
        before, after = failures.rerun_failures(
            self.runner, part, ends, self.runner.measure_once(part, *ends)
        )
        if before.is_intermittent:
            before = Outcome(before.values)
        if part.task in (Task.EXACT, Task.LOWERED, Task.PROGRAMS):
            self._note_programs(part, before, after)
        judged = [self.judge(series, before, after) for series in part.series]
        if part.program_metrics and any(c.is_step and c.metric.is_exact for c in judged):
            judged = self._if_repeated(part, judged)
        unsure = [each.series for each in judged if each.is_step and not each.metric.is_exact]
        for each in judged:
            if each.series not in unsure:
                found.append(each)
                self.on_settled(each)
        return part.only(unsure)

    def _if_repeated(self, part: Workload, judged: list[Comparison]) -> list[Comparison]:
        """Check the exact steps of a user's own program, which may draw its shapes at random."""
        again = self.runner.measure(part, self.base, self.head)

        def checked(first: Comparison) -> Comparison:
            if not (first.is_step and first.metric.is_exact):
                return first
            second = self.judge(first.series, *again)
            values = zip(first.values, (second.before, second.after), strict=True)
            if all(b is None or math.isclose(a, b, rel_tol=_JITTER) for a, b in values):
                return first
            return replace(first, verdict="unconfirmed", reason="it differs from run to run")

        return list(map(checked, judged))

    def _judge(self, series: Series, before: Outcome, after: Outcome, key: str) -> Comparison:
        old, new = reading_in(before, key, self.base), reading_in(after, key, self.head)
        return replace(judge(series, old, new, self.factor), is_intermittent=after.is_intermittent)

    def _pair(self, part: Workload, round_number: int) -> list[Outcome]:
        """Take one pair. A failure in it is one that the head keeps having, or the base always."""
        ends = self.base, self.head
        for _ in range(_ATTEMPTS_AT_A_PAIR):
            taken = self.runner.pair(part, *ends, round_number)
            before, after = found = failures.rerun_failures(self.runner, part, ends, taken)
            if after.failure or (found == taken and not before.is_intermittent):
                return found
            if before.failure and not before.is_intermittent:
                return found
        # These two did not run back to back, which is still better than no pair.
        return [Outcome(each.values) for each in found]

    def _alternate(self, parts: Sequence[Workload], found: list[Comparison]) -> None:
        """Takes a pair of each open workload in turn, so a burst of noise is spread over all."""
        samples: dict[Series, list[Pair]] = {s: [] for part in parts for s in part.series}
        costly: set[tuple[str, Task]] = set()
        newest: dict[Series, Comparison] = {}
        series_count, round_number, start, last_round = len(samples), 0, time.monotonic(), 0.0
        while samples:
            began = time.monotonic()
            if self._is_decided(found, round_number, series_count, began - start, last_round):
                found += [_out_of_time(newest[series], taken) for series, taken in samples.items()]
                return
            _show_progress(round_number, len(samples), series_count, last_round)
            if round_number and round_number % ROUNDS_PER_PARENT == 0:
                self.runner.restart()
            for part in parts:
                if not (needed := part.only(s for s in part.series if s in samples)).series:
                    continue
                before, after = self._pair(needed, round_number)
                latest = [self.judge(series, before, after) for series in needed.series]
                if _is_costly(part, latest):
                    costly.add((part.name, part.task))
                is_costly = (part.name, part.task) in costly
                for each in latest:
                    newest[each.series] = each
                    samples[each.series] += [each.values] if each.ratio is not None else []
                    if done := self._settle(
                        each, samples[each.series], series_count, is_costly, found
                    ):
                        found.append(done)
                        self.on_settled(done)
                        del samples[each.series]
                if is_costly and _is_out_of_time(part, found, start):
                    left = [each for each in latest if each.series in samples]
                    found += [_out_of_time(each, samples.pop(each.series)) for each in left]
            round_number, last_round = round_number + 1, time.monotonic() - began

    def _is_decided(
        self,
        found: Sequence[Comparison],
        pairs: int,
        series_count: int,
        spent: float,
        last_round: float,
    ) -> bool:
        """Whether there is a verdict, and no time to reach the next pair that can confirm more."""
        if pairs < paired.FEW_PAIRS or not any(each.verdict == "regression" for each in found):
            return False
        needed = min(
            (count for count in paired.confirming_counts(series_count) if count > pairs),
            default=pairs,
        )
        return spent + (needed - pairs) * last_round > self.patience

    def _settle(
        self,
        latest: Comparison,
        taken: list[Pair],
        series_count: int,
        is_costly: bool,
        found: list[Comparison],
    ) -> Comparison | None:
        """The final comparison, once the pairs that were taken allow one."""
        if latest.ratio is None:
            is_mishap = taken and latest.before is None
            return replace(latest, verdict="unconfirmed") if is_mishap else latest
        threshold = latest.metric.threshold(self.base.shares_jaxlib_with(self.head), self.factor)
        verdict, most = paired.judge(taken, threshold, series_count), self.most_pairs
        if verdict is None and is_costly:
            # Once one timing has surely changed, a shorter one that changed with it counts too.
            is_explained = any(
                c.is_step and c.metric.noise == "timed" and c.workload == latest.workload
                for c in found
            )
            is_timing = latest.metric.noise == "timed" and not is_explained
            large = paired.LARGE_IN_TIME if is_timing else [paired.TWOFOLD]
            verdict, most = paired.judge_few(taken, threshold, large), most or _MOST_COSTLY_PAIRS
        if verdict == "unchanged" and latest.metric.noise == "timed" and paired.spikes(taken):
            if len(taken) < (most or paired.CONFIRMING_COUNTS[-1]):
                return None
            return _with_spikes(_with_estimate(latest, taken, "unconfirmed"))
        if verdict is None and len(taken) != most:
            return None
        return _with_estimate(latest, taken, verdict or "unconfirmed")

    def _note_programs(self, workload: Workload, before: Outcome, after: Outcome) -> None:
        self._same_program[workload.name] = False
        if before.ran and after.ran:
            self._same_program[workload.name] = all(
                before.get(key) and before.get(key) == after.get(key)
                for key in ("program_digest", "inputs_digest", "settings_digest")
            )
            for program in {series.program for series in workload.series} | {None}:
                key = f"hlo_text of {program}" if program else "hlo_text"
                if change := hlo_change(before.get(key) or "", after.get(key) or ""):
                    self._hlo[workload.name, program] = change

    def _without_known_series(self, part: Workload, found: list[Comparison]) -> Workload:
        """With one program, inputs and options, only tracing and lowering can have changed."""
        # Never between JAX revisions: dispatch is Python code, and is not in the program's text.
        is_same_jax = self.base.pinned_jax and self.base.pinned_jax == self.head.pinned_jax
        if not (self.shortcut and is_same_jax and part.task in SHARING_A_COMPILATION):
            return part
        if part.name not in self._same_program:
            lowering = part.doing(Task.LOWERED)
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
        return part.only(replace(series, task=Task.FIRST_LOWERING) for series in phases.values())


def _with_shared_compilations(parts: Sequence[Workload]) -> list[Workload]:
    """One process gives a case's first call and its warm ones."""
    joined: dict[tuple[str, int | None], Workload] = {}
    for index, part in enumerate(parts):
        key = (part.name, None if part.task in SHARING_A_COMPILATION else index)
        joined[key] = part.only([*joined[key].series, *part.series]) if key in joined else part
    return list(joined.values())


def _varies_little(series: Series) -> bool:
    """Whether one process on each side can clear it."""
    is_timed = series.metric.noise == "timed" or series.task is Task.TIMED_RUN
    return series.task is Task.IMPORT or not is_timed


def _is_costly(part: Workload, latest: Sequence[Comparison]) -> bool:
    """Whether each sample takes a whole run or a long call, so that twelve may be too many."""
    timed = [each.values for each in latest if each.ratio and each.metric.noise == "timed"]
    is_asked = part.task is Task.TIMINGS is part.series[0].task  # The suite's take all pairs.
    is_long = is_asked and any(min(each) > _LONG_CALL_SECONDS for each in timed)
    return is_long or COSTLY in part.tags or part.task in (Task.REPEATED, Task.IMPORT)


def _is_out_of_time(part: Workload, found: Sequence[Comparison], start: float) -> bool:
    """Whether there is an answer already, and no time for more."""
    is_late = time.monotonic() - start > PATIENCE_SECONDS
    return is_late and any(c.verdict == "regression" and c.series in part.series for c in found)


def _out_of_time(latest: Comparison, taken: Sequence[Pair]) -> Comparison:
    return replace(_with_estimate(latest, taken, "unconfirmed"), reason=OUT_OF_TIME)


def _with_estimate(latest: Comparison, taken: Sequence[Pair], verdict: Verdict) -> Comparison:
    found = replace(latest, verdict=verdict, samples=tuple(taken), **asdict(paired.estimate(taken)))
    if not (found.before and found.after):  # As for memory that did not grow at all.
        return replace(found, ratio=ratio_of(*found.values), interval=None)
    return found


def _with_spikes(found: Comparison) -> Comparison:
    ratios = paired.spikes(found.samples)
    low, high = found.interval or (1.0, 1.0)
    reason = f"{len(ratios)} of {len(found.samples)} pairs read {min(ratios):.3g} times or more"
    return replace(found, interval=(low, max(high, *ratios)), reason=reason)


def _show_progress(
    round_number: int, still_open: int, series_count: int, last_round: float
) -> None:
    is_slow = last_round > _LONG_ROUND_SECONDS
    if is_slow or round_number % ROUNDS_PER_PARENT == 0:
        left = (
            is_slow and (paired.next_count(round_number, series_count) - round_number) * last_round
        )
        about = f"{math.ceil(left / 60)} min" if left > 90 else f"{left:.0f} s"
        ending = f". About {about} to the next verdicts" if is_slow else ""
        log.info(
            "Pair %d: %d of %d benchmarks open%s",
            round_number + 1,
            still_open,
            series_count,
            ending,
        )
