"""Takes alternating pairs of timings, until each series has a verdict or is not worth more."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace

from jaxwatch.analysis import few_runs, paired
from jaxwatch.analysis.conclusion import TOO_SMALL, Harm, harm_of
from jaxwatch.investigate import progress
from jaxwatch.investigate.programs import COSTLY
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.script_plan import LONG_PAIR_SECONDS
from jaxwatch.metrics import RUN_TIME, WALL_TIME, Threshold, ratio_of
from jaxwatch.model import Comparison, Pair, Series, Workload
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import REPLAYED, Task

log = logging.getLogger(__name__)

# Forks share their parent's memory layout, which can favour one side by a few percent.
ROUNDS_PER_PARENT = 4
# A costly workload gets pairs only for so long: after a confirmed regression, and as whole runs.
PATIENCE_SECONDS, WHOLE_RUNS_SECONDS = 20.0, 60.0
SCREENED = "screened"  # The tag of a workload whose series have all stood out in earlier pairs.
OUT_OF_TIME = "no more pairs were spent on it"
_MOST_COSTLY_PAIRS, _WHOLE_PAIRS_IN_ANY_CASE = 24, 3
_LONG_CALL_SECONDS, _FAR = 0.5, Threshold(1.5)


@dataclass
class _Part:
    """One kind of process of a workload, and what its pairs have shown so far."""

    workload: Workload
    open: dict[Series, Comparison | None]  # Each with its estimate.
    is_costly: bool = False
    was_quiet: bool = True
    whole_seconds: Pair = (0.0, 0.0)  # Of a script's last runs.
    pair_seconds: float = 0.0

    @property
    def runs_whole(self) -> bool:
        return self.workload.task is Task.TIMED_RUN

    @property
    def estimates(self) -> list[Comparison]:
        return [each for each in self.open.values() if each]


@dataclass
class Rounds:
    """Takes a pair of each open workload in turn, so that a burst of noise is spread over all."""

    runner: Runner
    take_pair: Callable[[Workload, int], list[Outcome]]
    judge: Callable[[Series, Outcome, Outcome], Comparison]
    threshold_of: Callable[[Series], Threshold]
    settle: Callable[[Comparison], None]
    found: list[Comparison]  # All that is settled, to which `settle` adds.
    most_pairs: int | None = None
    patience: float = math.inf
    _parts: list[_Part] = field(default_factory=list)
    _pairs: int = 0

    def run(self, workloads: Sequence[Workload]) -> None:
        self._parts = [_Part(each, dict.fromkeys(each.series)) for each in workloads]
        self._tests = sum(len(each.series) for each in workloads)
        self._pairs, self._start, narrowed_until = 0, self.runner.now(), 0
        while parts := [part for part in self._parts if part.open]:
            if self._pairs >= narrowed_until and self._is_decided(parts):
                self._keep_only([] if narrowed_until else self._moved_most(parts))
                narrowed_until = self._next_confirming_count()
                continue
            self._show_progress(parts)
            # A replay runs no Python, which is what the layout favours.
            are_replays = all(part.workload.task in REPLAYED for part in parts)
            if self._pairs and self._pairs % (ROUNDS_PER_PARENT * (1 + are_replays)) == 0:
                self.runner.restart()
            for part in parts:
                self._take_one(part)
                self._leave_the_rest_if_due(part)
            self._pairs += 1

    def unsettled(self, reason: str) -> list[Comparison]:
        """The estimates of the series that have pairs and no verdict."""
        return [replace(each, reason=reason) for part in self._parts for each in part.estimates]

    def _take_one(self, part: _Part) -> None:
        needed, began = part.workload.only(part.open), self.runner.now()
        before, after = outcomes = self.take_pair(needed, self._pairs)
        part.whole_seconds = before.get("wall_time") or 0.0, after.get("wall_time") or 0.0
        part.pair_seconds = max(self.runner.now() - began, sum(part.whole_seconds))
        part.was_quiet &= all(each.get("was_quiet") for each in outcomes)
        latest = [self.judge(series, before, after) for series in needed.series]
        part.is_costly |= _is_costly(part.workload, latest)
        # Parts go before the whole that they may account for.
        for each in sorted(latest, key=lambda c: (not c.series.program, c.metric is WALL_TIME)):
            earlier = part.open[each.series]
            if each.ratio is None:
                is_mishap = earlier and each.before is None
                self._close(part, replace(each, verdict="unconfirmed") if is_mishap else each)
                continue
            so_far = _estimated(each, (*(earlier.samples if earlier else ()), each.values))
            part.open[each.series] = so_far
            if done := self._final(part, so_far):
                self._close(part, done)

    def _final(self, part: _Part, so_far: Comparison) -> Comparison | None:
        """The final comparison, once the pairs that were taken allow one."""
        taken, threshold = so_far.samples, self.threshold_of(so_far.series)
        verdict, most = paired.judge(taken, threshold, self._tests), self.most_pairs
        if verdict is None and part.is_costly:
            verdict, most = self._by_few(part, so_far, threshold), most or _MOST_COSTLY_PAIRS
        if verdict == "unchanged" and so_far.metric.noise == "timed" and paired.spikes(taken):
            is_over = len(taken) >= (most or paired.CONFIRMING_COUNTS[-1])
            return _with_spikes(so_far) if is_over else None
        if verdict is None and len(taken) != most:
            return None
        return replace(so_far, verdict=verdict or "unconfirmed")

    def _by_few(
        self, part: _Part, so_far: Comparison, threshold: Threshold
    ) -> paired.Outcome | None:
        is_a_scripts = part.workload.subject.runs_whole and part.workload.task is not Task.OWN_RUNS
        is_due = (is_a_scripts or so_far.metric.noise == "memory") and self._has_enough_runs(
            part, len(so_far.samples)
        )
        if is_due and (verdict := few_runs.judge(so_far, threshold, part.was_quiet, self.found)):
            return verdict
        is_screened = SCREENED in part.workload.tags
        if is_screened and (verdict := paired.judge_screened(so_far.samples, threshold)):
            return verdict
        # Once one timing has surely changed, a shorter one that changed with it counts too.
        is_explained = any(c.is_step and c.metric.noise == "timed" for c in self._found_in(part))
        is_timing = so_far.metric.noise == "timed" and not is_explained
        large = paired.LARGE_IN_TIME if is_timing else [paired.TWOFOLD]
        return paired.judge_few(so_far.samples, threshold, large)

    def _has_enough_runs(self, part: _Part, pairs: int) -> bool:
        """On a quiet machine one pair does, if it is long or bears out what replays have shown."""
        is_borne_out = _FAR.is_met(*part.whole_seconds) and any(
            each.is_step and each.series.task in REPLAYED for each in self._found_in(part)
        )
        is_long = sum(part.whole_seconds) > LONG_PAIR_SECONDS
        return pairs > 1 or (part.was_quiet and (is_long or is_borne_out))

    def _leave_the_rest_if_due(self, part: _Part) -> None:
        """End a costly part whose open series cannot change the answer, or take too long."""
        pairs, spent, left = self._pairs + 1, self.runner.now() - self._start, part.estimates
        worse = [each for each in self._found_in(part) if each.verdict == "regression"]
        is_late = part.is_costly and spent > PATIENCE_SECONDS
        is_late = is_late and any(each.series in part.workload.series for each in worse)
        if part.runs_whole:
            # Whoever asks for one metric cares for it, however small it is.
            may_end = len(set(part.workload.metrics)) > 1 and self._has_enough_runs(part, pairs)
            if may_end and all(self._is_negligible(part, each) for each in left):
                return self._leave(part, TOO_SMALL)
            has_answer = any(harm_of(each) > Harm.INDICATOR for each in worse)
            is_detail = not any(each.metric in (WALL_TIME, RUN_TIME) for each in left)
            is_late |= spent > WHOLE_RUNS_SECONDS
            is_late |= has_answer and (is_detail or spent > PATIENCE_SECONDS)
            is_late &= pairs >= _WHOLE_PAIRS_IN_ANY_CASE
        return self._leave(part, OUT_OF_TIME) if is_late else None

    def _is_negligible(self, part: _Part, so_far: Comparison) -> bool:
        """Also where enough pairs leave it under its threshold, and none comes near twofold."""
        enough = _WHOLE_PAIRS_IN_ANY_CASE if part.was_quiet else paired.CLEARING_COUNTS[0]
        is_close = not any(_FAR.is_met(*each) for each in so_far.samples)
        is_under = so_far.pairs >= enough and is_close and not self._is_large(so_far)
        return is_under or few_runs.is_negligible(so_far, part.whole_seconds)

    def _leave(self, part: _Part, reason: str) -> None:
        for each in part.estimates:
            is_small = reason == TOO_SMALL and not self._is_large(each)
            self._close(
                part,
                replace(each, verdict="unchanged") if is_small else replace(each, reason=reason),
            )

    def _is_decided(self, parts: Sequence[_Part]) -> bool:
        """Whether there is a verdict, and no time to reach the next pair that can confirm more."""
        if self._pairs < paired.FEW_PAIRS or not any(c.verdict == "regression" for c in self.found):
            return False
        return self.runner.now() - self._start + sum(map(self._to_confirm, parts)) > self.patience

    def _moved_most(self, parts: Sequence[_Part]) -> list[_Part]:
        """The parts with the largest moves, as many as can be settled in that much time again."""
        sizes = {
            index: max(each.size for each in large)
            for index, part in enumerate(parts)
            if (large := list(filter(self._is_large, part.estimates)))
        }
        kept: list[_Part] = []
        for part in (parts[index] for index in sorted(sizes, key=sizes.__getitem__, reverse=True)):
            if not kept or sum(map(self._to_confirm, [*kept, part])) <= self.patience:
                kept.append(part)
        return kept

    def _keep_only(self, kept: Sequence[_Part]) -> None:
        for part in self._parts:
            if not any(part is each for each in kept):
                self._leave(part, OUT_OF_TIME)

    def _to_confirm(self, part: _Part) -> float:
        return (self._next_confirming_count() - self._pairs) * part.pair_seconds

    def _next_confirming_count(self) -> int:
        counts = paired.confirming_counts(self._tests)
        return min((count for count in counts if count > self._pairs), default=self._pairs)

    def _is_large(self, so_far: Comparison) -> bool:
        before, after = so_far.values
        return self.threshold_of(so_far.series).is_met(
            before, before * (so_far.ratio or 1) if before else after
        )

    def _found_in(self, part: _Part) -> list[Comparison]:
        return [each for each in self.found if each.workload == part.workload.name]

    def _close(self, part: _Part, found: Comparison) -> None:
        del part.open[found.series]
        self.settle(found)

    def _show_progress(self, parts: Sequence[_Part]) -> None:
        is_brief = all(part.runs_whole for part in parts) and self._pairs < _WHOLE_PAIRS_IN_ANY_CASE
        due = 1 if is_brief else paired.next_count(self._pairs, self._tests) - self._pairs
        still_open = sum(len(part.open) for part in parts)
        progress.pair(self._pairs, still_open, self._tests, due, sum(p.pair_seconds for p in parts))


def _is_costly(part: Workload, latest: Sequence[Comparison]) -> bool:
    """Whether each sample takes a whole run or a long call, so that twelve may be too many."""
    timed = [each.values for each in latest if each.ratio and each.metric.noise == "timed"]
    is_asked = part.task is Task.TIMINGS is part.series[0].task  # The suite's take all pairs.
    is_long = is_asked and any(sum(each) > 2 * _LONG_CALL_SECONDS for each in timed)
    is_long |= part.task is Task.PEAK_MEMORY and not part.series[0].benchmark
    return (
        is_long or bool(part.tags & {COSTLY, SCREENED}) or part.task in (Task.REPEATED, Task.IMPORT)
    )


def _estimated(latest: Comparison, taken: Sequence[Pair]) -> Comparison:
    estimate = asdict(paired.estimate(taken))
    found = replace(latest, verdict="unconfirmed", samples=tuple(taken), **estimate)
    if not (found.before and found.after):  # As for memory that did not grow at all.
        return replace(found, ratio=ratio_of(*found.values), interval=None)
    return found


def _with_spikes(found: Comparison) -> Comparison:
    ratios = paired.spikes(found.samples)
    low, high = found.interval or (1.0, 1.0)
    reason = f"{len(ratios)} of {len(found.samples)} pairs read {min(ratios):.3g} times or more"
    return replace(found, interval=(low, max(high, *ratios)), reason=reason)
