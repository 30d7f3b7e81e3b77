"""The course of one hunt, and its answer."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxwatch.analysis.conclusion import WHY_NOT, Conclusion, NotCompared, conclude, rank_of
from jaxwatch.investigate import progress
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.hunting import suspects
from jaxwatch.investigate.hunting.examining import Examiner, change_of
from jaxwatch.investigate.hunting.generator.drawing import draw
from jaxwatch.investigate.hunting.glances import Glance
from jaxwatch.investigate.hunting.grouping import Grouping
from jaxwatch.investigate.hunting.screening import BATCH_SIZE, Screen
from jaxwatch.investigate.hunting.shares import shares_of
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Comparison
from jaxwatch.store.hunts import Family, Recipe, Shares

log = logging.getLogger(__name__)

DEFAULT_PROGRAMS, DEFAULT_SECONDS = 3000, 1800.0
# The shares of the budget by which screening and shrinking must have ended.
_SCREENING_ENDS, _SHRINKING_ENDS = 0.5, 0.7
_SPARE = 0.2  # With less of the budget left, no further round is begun.
_MOST_IMPROVEMENTS_TRIED = 2
_GOES_ON = "the budget ran out. The same command goes on from here"


@dataclass(frozen=True)
class Scope:
    """Which programs a hunt looks at, and how long it may take."""

    seed: int = 0
    programs: int = DEFAULT_PROGRAMS
    seconds: float = DEFAULT_SECONDS


@dataclass(kw_only=True)
class Hunt(Answer):
    """The answer of a hunt. It has one change for each family, in the same order."""

    seed: int
    families: list[Family]
    programs: int  # Those that were drawn blindly, and ran on both sides.
    shares: dict[str, Shares]
    primitives: list[str]  # Of JAX, that those programs use.
    neighbours: int  # The programs that were chosen for being like a family's.
    cleared: int  # Those that stood out, and that fresh pairs did not confirm.
    unsettled: int  # Those that stood out, and have no verdict.
    is_finished: bool
    improvement: Comparison | None = None  # One that was confirmed, where nothing got worse.

    @property
    def conclusion(self) -> Conclusion:
        changes = [*self.changes, *filter(None, [self.improvement])]
        return conclude(changes, self.left_out, across_programs=True, unchanged=self.programs)


def hunt(runner: Runner, base: Build, head: Build, scope: Scope, logbooks: Path) -> Hunt:
    """Screen generated programs on two builds, and make families of those that got worse.

    What the folder `logbooks` holds is not measured again, and costs none of the budget.
    """
    deadline = time.monotonic() + scope.seconds
    found = _one_round(runner, base, head, scope, logbooks)
    # Time that was kept for suspects, and not needed, goes to more programs.
    while not found.is_finished and (left := deadline - time.monotonic()) > _SPARE * scope.seconds:
        found = _one_round(runner, base, head, replace(scope, seconds=left), logbooks)
    return found


def _one_round(runner: Runner, base: Build, head: Build, scope: Scope, logbooks: Path) -> Hunt:
    start = time.monotonic()
    screen = Screen(runner, base, head, logbooks)
    examiner = Examiner(runner, base, head, logbooks)
    drawn = _screened(screen, scope, start + _SCREENING_ENDS * scope.seconds)
    glances = screen.look(drawn)
    standing_out = suspects.suspects_among(screen, drawn)
    smallest, unshrunk = _shrunk(screen, standing_out, start + _SHRINKING_ENDS * scope.seconds)
    grouping = Grouping(runner, base, head, screen, examiner, logbooks, start + scope.seconds)
    grouping.run(smallest)
    families = sorted(
        grouping.families, key=lambda f: rank_of(change_of(f, base, head), True), reverse=True
    )
    improvement = None if families else _improvement(examiner, drawn, glances)
    waiting = unshrunk + grouping.waiting
    unexplained = sum(not each.is_explained for each in families)
    counted = [
        (scope.programs - len(drawn), "{} of the programs asked for", _GOES_ON, False),
        (waiting, "{} of the programs that stood out", _GOES_ON, True),
        (grouping.unsteady, "{} of the programs that stood out", WHY_NOT["unconfirmed"], True),
        (unexplained, "the causes of {} of the families", _GOES_ON, False),
    ]
    gaps = [NotCompared(what.format(n), why, matters) for n, what, why, matters in counted if n]
    ran = [each for each in glances if each.ran]
    return Hunt(
        "compare",
        [base, head],
        changes=[change_of(each, base, head) for each in families],
        left_out=[*gaps, *_not_screened(glances, base, head)],
        conditions=runner.builds.conditions,
        seed=scope.seed,
        families=families,
        programs=len(ran),
        shares=shares_of(ran),
        primitives=sorted({name for each in ran for name in each.primitives}),
        neighbours=len(grouping.neighbours),
        cleared=grouping.cleared,
        unsettled=waiting + grouping.unsteady,
        is_finished=len(drawn) == scope.programs and not (waiting or unexplained),
        improvement=change_of(improvement, base, head) if improvement else None,
    )


def _screened(screen: Screen, scope: Scope, deadline: float) -> list[Recipe]:
    """Screen the seed's programs in their order, and return those for which there was time."""
    drawn: list[Recipe] = []
    standing_out, has_advanced = 0, False
    for first in range(0, scope.programs, BATCH_SIZE):
        batch = [draw(scope.seed, n) for n in range(first, min(first + BATCH_SIZE, scope.programs))]
        is_new = not all(map(screen.has_seen, batch))
        began = time.monotonic()
        if is_new and has_advanced and began > deadline:
            break
        standing_out += sum(bool(each.worse) for each in screen.look(batch))
        drawn += batch
        if is_new:
            has_advanced, seconds = True, time.monotonic() - began
            left = seconds * (scope.programs - len(drawn)) / BATCH_SIZE
            progress.ran(seconds)
            progress.expect(0, min(left, max(deadline - began, 0)) / _SCREENING_ENDS)
            log.info(
                "Screened %d of %d programs: %d stand out", len(drawn), scope.programs, standing_out
            )
    return drawn


def _shrunk(
    screen: Screen, found: Sequence[suspects.Suspect], deadline: float
) -> tuple[list[suspects.Suspect], int]:
    """Shrink the worst suspects first. Return the results, and for how many there was no time."""
    smallest: list[suspects.Suspect] = []
    while (batch := found[len(smallest) :][:BATCH_SIZE]) and (
        not smallest or time.monotonic() < deadline
    ):
        log.info("Shrinking %d of %d suspects", len(smallest) + len(batch), len(found))
        smallest += suspects.shrunk(screen, batch)
    return suspects.in_order(smallest), sum(each.programs for each in found[len(smallest) :])


def _improvement(
    examiner: Examiner, recipes: Sequence[Recipe], glances: Sequence[Glance]
) -> Family | None:
    """Confirm the call that has gained most, so that a faster JAX is not called the same."""
    faster = [
        (glance.ratio("run_time"), recipe)
        for recipe, glance in zip(recipes, glances, strict=True)
        if "run_time" in glance.moved and "run_time" not in glance.worse
    ]
    best = sorted(faster, key=lambda each: each[0])[:_MOST_IMPROVEMENTS_TRIED]
    compared = (examiner.compared(recipe, "run_time") for _, recipe in best)
    return next((each for each in compared if each.verdict == "improvement"), None)


def _not_screened(glances: Sequence[Glance], base: Build, head: Build) -> Iterator[NotCompared]:
    """The programs that the base cannot run, and the results that nobody can judge."""
    failing = [each.failures for each in glances if each.failures[0]]
    for is_on_both, count in Counter(bool(new) for _, new in failing).items():
        where = "both sides" if is_on_both else f"{base.label} only"
        example = next(old for old, new in failing if bool(new) == is_on_both)
        why = f"they fail on {where}, as with {example}"
        yield NotCompared(f"{count} of the programs", why, matters=count > len(glances) / 2)
    if count := sum(each.result == "badly conditioned" for each in glances):
        why = f"they differ, but in double precision {head.label} is no further off than rounding"
        yield NotCompared(f"the results of {count} of the programs", f"{why} can take it", False)
