"""The one question behind every search: do these two builds show a change that is known?

Bisecting, blame, shrinking, and the searches for a workaround and for a later fix all ask it.
They differ only in the builds and the workload that they put to the trial.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from jaxwatch.analysis import paired
from jaxwatch.investigate.failures import failure_verdict
from jaxwatch.investigate.results import SAMPLED, result_difference
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RESULT
from jaxwatch.model import Build, Comparison, Pair, Workload
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.subjects import Job
from jaxwatch.probe.tasks import Task

Shown = Literal["yes", "no", "unknown"]

# Shares of a change's logarithm.
MOST, HALF, LITTLE = 0.75, 0.5, 0.25
NO_TIME = "the script runs too long for more experiments"
_FEW_PAIRS, _MOST_PAIRS = 3, 16
_BEYOND_NOISE = math.log(2.5)  # One pair this far from the bar decides.
_RUNS_FOR_A_RARE_FAILURE = 8


@dataclass(frozen=True)
class Sighting:
    """What a trial has seen."""

    answer: Shown
    reason: str = ""  # The failure that it saw, or why it cannot tell.
    # For a change in a metric, wherever both sides gave values.
    values: Pair | None = None
    ratio: float | None = None
    share: float | None = None  # Of the known change's logarithm.


@dataclass
class Trial:
    """Two builds that stand for a change's base and head. It keeps its pairs, to ask again."""

    runner: Runner
    workload: Workload
    first: Build
    second: Build
    key: str = ""  # With a key, the workload runs as it is, and this value stands for the change's.
    on_second: Workload | None = None  # What the second build runs, if not the same.
    # Whether there is time for so many more pairs of a script's whole runs.
    can_afford: Callable[[int], bool] = lambda _: True
    _pairs: dict[Job | None, list[list[Outcome]]] = field(default_factory=dict)

    @property
    def whole_pairs(self) -> int:
        """How many pairs of a script's timed runs it has taken."""
        return sum(len(taken) for job, taken in self._pairs.items() if _is_a_whole_run(job))

    def shows(
        self,
        change: Comparison,
        at_least: float = HALF,
        *,
        expected: Shown | None = None,
        fewest_pairs: int = _FEW_PAIRS,
        slack: float = LITTLE,
    ) -> Sighting:
        """Say whether the change is there, from the first build to the second.

        A failure or a changed result is there or not. A change in a metric is there if `at_least`
        this share of its logarithm is. Pairs are taken until their interval reaches no further
        than `slack` to the other side of that bar. A search that loses only a chance by erring
        names the answer that it has `expected`, which one pair is then enough for.
        """
        if change.metric is RESULT:
            return self._changed_result()
        if not change.is_step:
            return self._failure(change)
        pairs: list[Pair] = []
        for number in range(1 if change.metric.is_exact else _MOST_PAIRS):
            if not (outcomes := self._pair(change, number, max(fewest_pairs - number, 1))):
                return Sighting("unknown", NO_TIME)
            old, new = (each.get(self.key or change.series.key) for each in outcomes)
            if old is None or new is None:
                reasons = filter(None, (each.reason for each in outcomes))
                return Sighting("unknown", next(reasons, "it lacks this metric"))
            pairs.append((old, new))
            found = paired.estimate([_comparable(change, each) for each in pairs])
            low, share, high = sorted(share_of(change, r) for r in (found.ratio, *found.interval))
            answer: Shown = "yes" if share >= at_least else "no"
            # How far the interval keeps to that side of the bar.
            margin = low - at_least if answer == "yes" else at_least - high
            is_plain = margin * abs(_logarithm(change)) > _BEYOND_NOISE
            is_plain = is_plain and (fewest_pairs <= _FEW_PAIRS or not all(change.values))
            is_decided = is_plain or (len(pairs) >= fewest_pairs and margin > -slack)
            if is_decided or answer == expected or change.metric.is_exact:
                break
        else:
            answer = "unknown"
        seen = paired.estimate(pairs)
        reason = "its timings are too unsteady" * (answer == "unknown")
        return Sighting(answer, reason, (seen.before, seen.after), found.ratio, share)

    def _pair(self, change: Comparison, number: int, needed: int) -> list[Outcome]:
        """The pair of this number, or none if it is new and the `needed` ones cost too much."""
        part = self.workload if self.key else self.workload.part_with(change.series)
        if change.metric.is_exact and not self.on_second:
            return self.runner.measure_once(part, self.first, self.second)
        taken = self._pairs.setdefault(part.job, [])
        if number == len(taken):
            if _is_a_whole_run(part.job) and not self.can_afford(needed):
                return []
            taken.append(self.runner.pair(part, self.first, self.second, number, self.on_second))
        return taken[number]

    def _changed_result(self) -> Sighting:
        outcomes = self.runner.measure_once(self.workload, self.first, self.second)
        if broken := next((each for each in outcomes if not each.ran), None):
            return Sighting("unknown", broken.reason)
        found = result_difference(self.runner, self.workload, self.first, self.second)
        if found.why_unsure and found.why_unsure != SAMPLED:
            return Sighting("unknown", found.why_unsure)
        return Sighting("yes" if found.words else "no", found.words)

    def _failure(self, change: Comparison) -> Sighting:
        is_recovery = change.verdict == "fixed"
        part = self.workload.doing(change.series.task)
        outcomes = self.runner.measure_once(part, self.first, self.second)
        good, bad = outcomes[::-1] if is_recovery else outcomes
        working, failing = (self.second, self.first) if is_recovery else (self.first, self.second)
        if good.ran and bad.ran:
            part, bad = self._looked_at_again(change, part, failing)
            good = good if bad.ran else self.runner.measure_once(part, working)[0]
        if is_recovery and good.ran and change.is_intermittent:
            good = self._looked_at_again(change, part, working)[1]
        if not good.ran:
            is_still_there = is_recovery and good.failure == bad.failure
            return Sighting("no" if is_still_there else "unknown", good.reason)
        if bad.ran:
            return Sighting("no")
        is_alike = bad.failure and (is_recovery or failure_verdict(bad.failure) == change.verdict)
        is_alike = is_alike and not _is_another_exception(bad.reason, change.reason)
        return Sighting("yes" if is_alike else "unknown", bad.reason)

    def _looked_at_again(
        self, change: Comparison, part: Workload, build: Build
    ) -> tuple[Workload, Outcome]:
        """Look for a failure that one run did not show: one that is rare, or that tracing hides."""
        if part.subject.runs_whole:
            part = part.doing(Task.TIMED_RUN)
        (outcome,) = self.runner.measure_once(part, build)
        for _ in range(_RUNS_FOR_A_RARE_FAILURE * change.is_intermittent):
            if outcome.ran:
                (outcome,) = self.runner.measure(part, build)
        return part, outcome


def share_of(change: Comparison, ratio: float) -> float:
    """Which share of a change's logarithm a ratio is."""
    return math.log(ratio) / _logarithm(change)


def is_same_failure(one: str, other: str) -> bool:
    """Whether two reasons agree in all that stays as code moves and its sizes change."""

    def essence(reason: str) -> str:
        bare = re.sub(r"^it \w+ in \d+ of \d+ runs: ", "", reason)
        bare = re.sub(r"^.*?, line \d+( \(.*?\))?: (?=\w+(Error|Exception)|it )", "", bare)
        return re.sub(r"[\d.]+|, at .*, line .*| \(while .*\)$", "", bare)[:60]

    return essence(one) == essence(other)


def _is_a_whole_run(job: Job | None) -> bool:
    return bool(job and job.task is Task.TIMED_RUN)


def _is_another_exception(one: str, other: str) -> bool:
    """Whether their kinds or lines differ. The words alone may change from release to release."""
    # XlaRuntimeError has become JaxRuntimeError.
    pattern = r"(line \d+)?(?: \(.*?\))?(?:: )?(?:Xla|Jax)?(\w+(?:Error|Exception))\b"
    first, second = re.search(pattern, one), re.search(pattern, other)
    is_alike = not (first and second) or first.groups() == second.groups()
    return not (is_alike or is_same_failure(one, other))


def _logarithm(change: Comparison) -> float:
    if _may_be_zero(change):
        before, after = _comparable(change, change.values)
        return math.log(after / before)
    return math.log(change.ratio or 1.0)


def _comparable(change: Comparison, pair: Pair) -> Pair:
    """Two values that have a ratio, although a count or a growth of memory may be 0."""
    return (max(pair[0], 0) + 1, max(pair[1], 0) + 1) if _may_be_zero(change) else pair


def _may_be_zero(change: Comparison) -> bool:
    return change.metric.noise != "timed"
