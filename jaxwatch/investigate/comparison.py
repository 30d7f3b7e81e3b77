"""The one operation: compares two builds, on exact metrics once and on all others in pairs."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.analysis.hlo_diff import hlo_change
from jaxwatch.analysis.judging import judge, with_phases
from jaxwatch.investigate import failures
from jaxwatch.investigate.rounds import Rounds
from jaxwatch.investigate.runner import Runner, reading_in
from jaxwatch.metrics import CALLS, FIRST_CALL, FIRST_CALL_PHASES, Threshold
from jaxwatch.model import (
    Build,
    Comparison,
    HloChange,
    Series,
    Workload,
)
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import SHARING_A_COMPILATION, Task

log = logging.getLogger(__name__)

_ATTEMPTS_AT_A_PAIR = 3
INTERRUPTED = "the command was interrupted"
_JITTER = 0.01  # Of an exact metric. The count of Python calls has some.
_LOWERING_PHASES = [metric for metric in FIRST_CALL_PHASES if metric.is_before_xla]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a comparison. `found` has all its series, settled or not."""

    def __init__(self, found: list[Comparison]) -> None:
        self.found = found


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
        rounds = self._rounds(found)
        try:
            to_pair = [self._once(part, found) for part in once]
            others = [part for part in parts if part not in once + stability_parts]
            to_pair += [self._without_known_series(part, found) for part in others]
            # A script's replays go first, since they may spare it most of its whole runs.
            for is_whole in (False, True):
                joined = _with_shared_compilations(to_pair)
                rounds.run([part for part in joined if (part.task is Task.TIMED_RUN) == is_whole])
            for part in stability_parts:
                self._once(part, found)
        except KeyboardInterrupt:
            known = {each.series: each for each in (*rounds.unsettled(INTERRUPTED), *found)}
            never = (s for part in parts for s in part.series if s not in known)
            lost = [Comparison(s, self.base, self.head, "lost", reason=INTERRUPTED) for s in never]
            raise Interrupted([*known.values(), *lost]) from None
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
        traced = self.runner.measure_once(part, self.base, self.head)
        for timed in self.runner.timed_runs(part, self.base, self.head)[:1]:
            digests = [[each.get("lowering_digest") for each in run] for run in (traced, timed)]
            if digests[0] == digests[1]:  # A script's timed runs have made the same programs.
                return judged
        again = self.runner.measure(part, self.base, self.head)

        def checked(first: Comparison) -> Comparison:
            if not (first.is_step and first.metric.is_exact) or first.metric is CALLS:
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

    def _rounds(self, found: list[Comparison]) -> Rounds:
        def settle(comparison: Comparison) -> None:
            found.append(comparison)
            self.on_settled(comparison)

        def threshold_of(series: Series) -> Threshold:
            return series.metric.threshold(self.base.shares_jaxlib_with(self.head), self.factor)

        limits = self.most_pairs, self.patience
        return Rounds(self.runner, self._pair, self.judge, threshold_of, settle, found, *limits)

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
