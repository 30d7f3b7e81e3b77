"""Compares two builds on all the tests or benchmarks of a collection."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.members import statuses
from jaxwatch.investigate.members.first_run import FirstRun, run_once
from jaxwatch.investigate.members.screening import Screening
from jaxwatch.investigate.programs import with_programs
from jaxwatch.investigate.rounds import SCREENED
from jaxwatch.metrics import RUN_TIME
from jaxwatch.model import Comparison, Series
from jaxwatch.workloads.members import Members, MemberSeries, series_of_member

log = logging.getLogger(__name__)

_AT_ONCE = 8  # Twelve pairs can confirm a change among so many series, and not among more.
_MOST_REPLAYED, _MOST_REPLAYS = 2, 16  # Tests, and pairs for each.
_NO_PAIRS = "the pairs went to what moved more"


@dataclass
class Examination:
    """One collection on two builds. Making it runs every member once on each."""

    comparer: Comparer
    members: Members

    def __post_init__(self) -> None:
        comparer = self.comparer
        log.info("Running %s once on each side", self.members.name)
        self.runs = run_once(comparer.runner, [self.members] * 2, comparer.base, comparer.head)
        self.names = list(dict.fromkeys(name for run in self.runs for name in run.outcomes))
        self.passing = [n for n in self.names if all(run.of(n).ran for run in self.runs)]

    @property
    def others(self) -> list[str]:
        """The members that fail or are skipped on either side."""
        passing = set(self.passing)
        return [name for name in self.names if name not in passing]

    def require_members(self) -> None:
        if not self.names:
            reasons = (f"On {run.build.label}, {_why_empty(run)}." for run in self.runs)
            raise JaxwatchError("\n".join([f"Nothing ran of {self.members.name}.", *reasons]))

    def add_statuses(
        self, answer: Answer, names: Collection[str], on_base: Self | None = None
    ) -> None:
        """Judge these members. `on_base` has the base's own definitions, where those differ."""
        sides = [(on_base or self).members, self.members]
        runs = [(on_base or self).runs[0], self.runs[1]]
        changes, gaps = statuses.status_changes(self.comparer.runner, sides, runs, names)
        answer.changes += changes
        answer.left_out += gaps

    def add_costs(self, answer: Answer, seconds: float, needs_a_verdict: bool = True) -> None:
        """Screen the members that pass, and confirm what moves, the largest rise first.

        After so many `seconds` it goes on only if it `needs_a_verdict`, until a rise is confirmed.
        """
        screening = Screening(self.comparer, self.members)
        screening.run(self.runs, self.passing)
        found = screening.settled + _confirmed(
            screening, time.monotonic() + seconds, needs_a_verdict
        )
        answer.comparisons += found
        answer.changes += [each for each in found if each.is_step]
        idle = {("it compiled nothing and timed nothing", False): screening.idle}
        answer.left_out += statuses.not_compared(idle)

    def most_moved(self, count: int) -> tuple[list[Members], list[NotCompared]]:
        """Return so many members to search a range with, and what that leaves out."""
        chosen = self.names
        if len(chosen) > count:
            (screening := Screening(self.comparer, self.members)).run(self.runs, self.passing)
            broken = (n for n in self.others if len({r.of(n).ran for r in self.runs}) > 1)
            moved = [c for c in screening.settled if c.is_step] + screening.suspects
            moved.sort(key=lambda each: (each.rise < 0, each.metric.is_exact, -each.size))
            busy = (each.workload for each in screening.settled)
            chosen = list(dict.fromkeys([*broken, *(c.workload for c in moved), *busy]))[:count]
        why = f"only the {count} that differ most between the two ends were followed"
        rest = {(why, False): [name for name in self.names if name not in chosen]}
        return list(map(self._with_all_series, chosen)), list(statuses.not_compared(rest))

    def _with_all_series(self, name: str) -> Members:
        timed = next(filter(None, (run.of(name).get("timed") for run in self.runs)), None)
        member = self.members.member(name, series_of_member(name, timed))
        return replace(member, program_metrics=()) if timed else member

    def workloads_behind(self, found: Sequence[Comparison]) -> list[Members]:
        """Return the members of these comparisons as workloads, in the order given."""
        series: dict[str, list[Series]] = defaultdict(list)
        for each in found:
            series[each.workload] += [each.series] * isinstance(each.series, MemberSeries)
        names = set(self.names)
        return [self.members.member(name, own) for name, own in series.items() if name in names]


def _confirmed(screening: Screening, deadline: float, needs_a_verdict: bool) -> list[Comparison]:
    waiting = sorted(screening.suspects, key=lambda each: (each.rise < 0, -each.size))
    found: list[Comparison] = []

    def has_risen() -> bool:
        return not needs_a_verdict or any(each.verdict == "regression" for each in found)

    for suspect in [each for each in waiting if _is_of_programs(each)][:_MOST_REPLAYED]:
        is_due = time.monotonic() < deadline or (suspect is waiting[0] and not has_risen())
        if is_due and suspect.rise > 0 and (own := _by_program(screening, suspect)):
            waiting.remove(suspect)
            found += own
    while waiting and (time.monotonic() < deadline or (waiting[0].rise > 0 and not has_risen())):
        is_benchmark = _is_benchmark(waiting[0])
        alike = [each for each in waiting if _is_benchmark(each) == is_benchmark]
        part = screening.members.only(each.series for each in alike[:_AT_ONCE])
        part = replace(part, tags=part.tags | {SCREENED})
        log.info("Confirming %s", ", ".join(each.name for each in part.series))
        comparer = replace(screening.comparer_for(is_benchmark), patience=math.inf)
        found += map(_without_failure, comparer.compare([part]))
        waiting = [each for each in waiting if each.series not in part.series]
    return found + [replace(each, reason=_NO_PAIRS) for each in waiting]


def _by_program(screening: Screening, suspect: Comparison) -> list[Comparison]:
    """Compare each program of one test by its replays. Empty unless one of them has slowed."""
    comparer, name = screening.comparer_for(False), suspect.workload
    test = replace(screening.members.member(name), program_metrics=(RUN_TIME,))
    log.info("Replaying the programs of %s", name)
    if not all(o.ran for o in comparer.runner.measure_once(test, comparer.base, comparer.head)):
        return []
    programs = with_programs(comparer.runner, test, comparer.base, comparer.head)[0]
    found = replace(comparer, shortcut=False, most_pairs=_MOST_REPLAYS).compare([programs])
    return found if any(each.verdict == "regression" for each in found) else []


def _without_failure(found: Comparison) -> Comparison:
    """A member has passed on both sides by now, so a value that is missing is a mishap."""
    if found.ratio is not None:
        return found
    reason = f"it failed in one of its pairs{': ' * bool(found.reason)}{found.reason}"
    return replace(found, verdict="lost", reason=reason)


def _is_benchmark(found: Comparison) -> bool:
    return isinstance(found.series, MemberSeries) and found.series.is_benchmark


def _is_of_programs(found: Comparison) -> bool:
    return found.metric is RUN_TIME and not _is_benchmark(found)


def _why_empty(run: FirstRun) -> str:
    reasons = (outcome.reason for outcome in run.unloadable.values())
    return next(reasons, "no test or benchmark was selected").rstrip(".")
