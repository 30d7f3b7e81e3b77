"""Clears the tests and benchmarks that cannot have changed, or that a few pairs show not to move.

A pair of processes takes one sample of every member that is still in doubt. That is too little to
confirm a change, which only the `Comparer` does, and enough to tell where to look for one.
"""

import logging
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.analysis import paired
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.members.first_run import FirstRun
from jaxwatch.metrics import RUN_TIME, TEST_TIME, Threshold
from jaxwatch.model import Comparison, Pair, Verdict
from jaxwatch.probe.members import key_of
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads.members import Members, MemberSeries, series_of_member

log = logging.getLogger(__name__)

# A test was not written to be a benchmark, so a branch is held to this, and not to a few percent.
TESTS_FACTOR = 1.25
_LOOKS = 3
_ON_ONE_SIDE = "it runs programs on only one side"
_MOST_IN_A_PROCESS = 100  # Of tests whose programs are all kept, to be timed at the end.


@dataclass
class Screening:
    """Sorts the series of members that pass on both sides."""

    comparer: Comparer
    members: Members
    settled: list[Comparison] = field(default_factory=list)
    suspects: list[Comparison] = field(default_factory=list)  # Each is still unconfirmed.
    idle: list[str] = field(default_factory=list)  # The tests that run no program.
    _samples: dict[MemberSeries, list[Pair]] = field(default_factory=lambda: defaultdict(list))
    _first: dict[MemberSeries, Comparison] = field(default_factory=dict)

    def run(self, runs: Sequence[FirstRun], names: Sequence[str]) -> None:
        in_doubt = [s for name in names for s in self._by_first_run(name, *runs)]
        for look in range(_LOOKS):
            if in_doubt:
                count = len({each.member for each in in_doubt})
                log.info("Timing the %d of %d that can have changed", count, len(names))
            in_doubt = [
                series
                for part in self._parts(in_doubt)
                for series in self._after_a_pair(part, look)
            ]

    def comparer_for(self, is_benchmark: bool) -> Comparer:
        own = self.comparer
        if is_benchmark or own.factor or not own.base.shares_jaxlib_with(own.head):
            return own
        return replace(own, factor=TESTS_FACTOR)

    @property
    def _has_one_jax(self) -> bool:
        """Whether one program costs the same on both sides."""
        ends = self.comparer.base, self.comparer.head
        return len({(end.pinned_jax or end.revision, end.settings) for end in ends}) == 1

    def _by_first_run(self, name: str, old: FirstRun, new: FirstRun) -> Iterator[MemberSeries]:
        """Settle what the first run can, and yield a member's other series."""
        before, after = old.of(name), new.of(name)
        if timed := after.get("timed"):
            yield from series_of_member(name, timed)
            return
        if not (before.get("digest") or after.get("digest")):
            self.idle.append(name)
            return
        is_same = before.get("digest") == after.get("digest") and self._has_one_jax
        keyed = [
            Outcome({key_of(k, name): v for k, v in o.values.items()}) for o in (before, after)
        ]
        for series in series_of_member(name, None):
            found = self._first[series] = self.comparer_for(False).judge(series, *keyed)
            if is_same and self.comparer.shortcut and series.metric is not TEST_TIME:
                is_exact = series.metric.is_exact
                self.settled.append(found if is_exact else self._without_values(series))
            elif found.ratio is None and series.metric is not RUN_TIME:
                self.settled.append(self._without_values(series, "skipped", _ON_ONE_SIDE))
            elif series.metric is RUN_TIME:
                yield from [series] * all(o.get("has_own_programs") for o in (before, after))
            elif found.is_step if series.metric.is_exact else self._moves(series, found.values):
                yield series
            else:
                self.settled.append(replace(found, verdict="unchanged"))

    def _parts(self, in_doubt: Sequence[MemberSeries]) -> Iterator[Members]:
        """Yield what goes into one pair of processes. Only those that must do so take turns."""
        by_member: dict[str, list[MemberSeries]] = defaultdict(list)
        for series in in_doubt:
            by_member[series.member].append(series)
        groups: dict[tuple[bool, bool], list[list[MemberSeries]]] = defaultdict(list)
        for own in by_member.values():
            groups[own[0].is_benchmark, any(each.takes_turns for each in own)].append(own)
        for (are_benchmarks, _), group in groups.items():
            size = len(group) if are_benchmarks else _MOST_IN_A_PROCESS
            for start in range(0, len(group), size):
                part = self.members.only(s for own in group[start : start + size] for s in own)
                yield part.doing(Task.MEMBER_TIMINGS)

    def _after_a_pair(self, part: Members, look: int) -> Iterator[MemberSeries]:
        """Take a pair, and yield the series that need another."""
        comparer = self.comparer
        before, after = comparer.runner.pair(part, comparer.base, comparer.head, look)
        for series in part.series:
            assert isinstance(series, MemberSeries)
            found = self.comparer_for(series.is_benchmark).judge(series, before, after)
            if found.ratio is None:
                failed = (each.get(key_of("failed", series.member)) for each in (after, before))
                why = found.reason or next(filter(None, failed), "its programs cannot be repeated")
                self.settled.append(self._without_values(series, "skipped", f"when timed, {why}"))
            elif series.metric.is_exact:
                is_repeated = found.verdict == self._first[series].verdict
                unsteady = replace(
                    found, verdict="unconfirmed", reason="it differs from run to run"
                )
                self.settled.append(found if is_repeated else unsteady)
            else:
                self._samples[series].append(found.values)
                yield from self._by_samples(series, found, is_last=look + 1 == _LOOKS)

    def _by_samples(
        self, series: MemberSeries, latest: Comparison, is_last: bool
    ) -> Iterator[MemberSeries]:
        samples = self._samples[series]
        seen = paired.estimate(samples)
        ratio = statistics.median(after / max(before, 1e-12) for before, after in samples)
        found = replace(latest, before=seen.before, after=seen.after, ratio=ratio, pairs=seen.pairs)
        found = replace(found, interval=seen.interval if seen.pairs > 1 else None)
        typical = seen.before, seen.before * ratio
        # Between two JAXes a benchmark's ratio is wanted for itself, and one pair is too rough.
        is_wanted = series.is_benchmark and not self._has_one_jax
        if not is_last and (is_wanted or self._moves(series, typical)):
            yield series
        elif is_last and self._threshold(series).is_met(*typical):
            self.suspects.append(replace(found, verdict="unconfirmed"))
        else:
            self.settled.append(replace(found, verdict="unchanged"))

    def _threshold(self, series: MemberSeries) -> Threshold:
        comparer = self.comparer_for(series.is_benchmark)
        is_close = comparer.base.shares_jaxlib_with(comparer.head)
        usual = series.metric.threshold(is_close, comparer.factor)
        if series.is_benchmark or series.metric is RUN_TIME:
            return usual
        return replace(usual, difference=TEST_TIME.thresholds[0].difference)

    def _moves(self, series: MemberSeries, values: Pair) -> bool:
        """Whether a sample comes near enough to the threshold to be worth another."""
        whole, share = self._threshold(series), paired.SCREENING_SHARE
        return Threshold(whole.ratio**share, whole.difference * share).is_met(*values)

    def _without_values(
        self, series: MemberSeries, verdict: Verdict = "same_program", reason: str = ""
    ) -> Comparison:
        base, head = self.comparer.base, self.comparer.head
        return Comparison(series, base, head, verdict, reason=reason, phase=series.metric.phase)
