"""Turns many suspects into a few families, for as long as there is time.

A family is the suspects that begin at one revision, that one setting cures, and that have shrunk
to the same kinds of operation. Only its worst is confirmed in pairs. The others are screened.
"""

import contextlib
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate import progress
from jaxwatch.investigate.hunting.examining import Examiner
from jaxwatch.investigate.hunting.generator import drawing
from jaxwatch.investigate.hunting.glances import Glance
from jaxwatch.investigate.hunting.reproducers import sentence_on
from jaxwatch.investigate.hunting.screening import Screen
from jaxwatch.investigate.hunting.suspects import (
    Suspect,
    by_topic,
    in_order,
    kinds_in,
    shrunk,
    suspects_among,
)
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import WORSE, Build
from jaxwatch.store.hunts import Family, Recipe

log = logging.getLogger(__name__)

_CURES = 0.75  # The share of the rise that a setting must remove, to tell who belongs.
_SECONDS_FOR_A_FAMILY = 45  # For the progress bar.
_SPARED = 1.25  # A neighbour's ratio, below which it is said not to have the change.


@dataclass
class Grouping:
    """The work on the suspects of one hunt, and what has come of it."""

    runner: Runner
    base: Build
    head: Build
    screen: Screen
    examiner: Examiner
    logbooks: Path
    deadline: float  # By time.monotonic. What is in the logbooks is taken after it, too.
    families: list[Family] = field(default_factory=list)
    cleared: int = 0  # Programs that fresh pairs found not to be twice as bad.
    unsteady: int = 0  # Those that pairs could neither confirm nor clear.
    waiting: int = 0  # Those for which there was no time.
    neighbours: set[Recipe] = field(default_factory=set)

    def run(self, suspects: Sequence[Suspect]) -> None:
        # One of each topic comes first, so that a short budget still finds each kind of change.
        for topic in by_topic(suspects):
            if self._has_time:
                self.examiner.compared(topic[0].recipe, topic[0].metric)
        queue, left = list(suspects), []
        while queue:
            needed = _SECONDS_FOR_A_FAMILY * len(by_topic(queue))
            progress.expect(0, min(needed, max(self.deadline - time.monotonic(), 0)))
            first = queue.pop(0)
            known = self.examiner.known(first.recipe, first.metric)
            if self._has_time or (known and (known.is_explained or known.verdict not in WORSE)):
                queue = self._settle(first, queue)
            else:
                left.append(first)
        for topic in by_topic(left):
            self._add_unexplained(topic)
        self.families = [
            replace(f, sentence=sentence_on(f, self.head.label)) for f in self.families
        ]

    @property
    def _has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def _settle(self, first: Suspect, others: list[Suspect]) -> list[Suspect]:
        """Clear a suspect or make a family of it, and return the suspects that are left."""
        verdict = self.examiner.compared(first.recipe, first.metric).verdict
        if verdict not in WORSE:
            is_cleared = verdict in ("unchanged", "improvement")
            self.cleared += first.programs * is_cleared
            self.unsteady += first.programs * (not is_cleared)
            return others
        log.info("Explaining one suspect, with %d more to go", len(others))
        family = self.examiner.explained(first.recipe, first.metric)
        for index, earlier in enumerate(self.families):
            if are_one(earlier, family):  # Screening was too noisy to see that.
                self.families[index] = replace(earlier, programs=earlier.programs + first.programs)
                return self._without_members(index, others)
        self._add(family, [first])
        others = self._without_members(len(self.families) - 1, others)
        return in_order([*others, *self._look_around(first)])

    def _look_around(self, first: Suspect) -> list[Suspect]:
        """Find out what the newest family hits and spares. Return the suspects that this brings."""
        around, newest = drawing.neighbours(first.recipe), len(self.families) - 1
        seen = dict(zip(around, self.screen.look(around), strict=True))
        new = suspects_among(self.screen, [each for each in around if each not in self.neighbours])
        self.neighbours |= set(around)
        left = self._without_members(newest, new)
        self.families[newest] = replace(
            self.families[newest],
            hits=tuple(r for r in around if any(e.recipe == r and e not in left for e in new)),
            spares=tuple(r for r in around if _is_spared(seen[r], first.metric)),
        )
        left = shrunk(self.screen, left) if self._has_time else left
        for index in range(newest):
            left = self._without_members(index, left)
        return left

    def _without_members(self, index: int, suspects: list[Suspect]) -> list[Suspect]:
        """Count those that belong to one of the families, and return the others."""
        family = self.families[index]
        members = self._members(family, suspects)
        count = family.programs + sum(each.programs for each in members)
        self.families[index] = replace(family, programs=count)
        return [each for each in suspects if each not in members]

    def _members(self, family: Family, suspects: list[Suspect]) -> list[Suspect]:
        """Screen suspects on each side of the family's first bad revision, and with its cure."""
        members = [e for e in suspects if e.metric == family.metric and _is_like(family, e.recipe)]
        with contextlib.suppress(BrokenRevision):
            if members and family.first_bad and len(self.examiner.line) > 2:
                labels = family.last_good, family.first_bad
                ends = (each for each in self.examiner.line if each.label in labels)
                showing = self._showing(members, *self.runner.install_together(*ends))
                members = [each for each in members if each in showing]
            if members and (cure := _cure_of(family)):
                cured = self.runner.builds.install(self.head.with_settings(cure)).build
                showing = self._showing(members, self.base, cured)
                members = [each for each in members if each not in showing]
        return members

    def _showing(self, suspects: list[Suspect], first: Build, second: Build) -> list[Suspect]:
        screen = Screen(self.runner, first, second, self.logbooks)
        looked_at = zip(suspects, screen.look([each.recipe for each in suspects]), strict=True)
        return [each for each, glance in looked_at if glance.has_most_of(each.glance, each.metric)]

    def _add_unexplained(self, topic: list[Suspect]) -> None:
        for each in topic:
            if (known := self.examiner.known(each.recipe, each.metric)) and known.verdict in WORSE:
                return self._add(known, [each, *(other for other in topic if other is not each)])
        self.waiting += sum(each.programs for each in topic)

    def _add(self, family: Family, members: Sequence[Suspect]) -> None:
        """The first of the members is the one that was confirmed."""
        programs = sum(each.programs for each in members)
        primitives = members[0].glance.primitives
        self.families.append(replace(family, operations=primitives, programs=programs))


def are_one(family: Family, other: Family) -> bool:
    """Whether two explained families are one regression, as far as can be told."""
    signs = [(each.metric, each.first_bad, _cure_of(each)) for each in (family, other)]
    return signs[0] == signs[1] and _is_like(family, other.recipe)


def _cure_of(family: Family) -> dict[str, str] | None:
    return next((w.env for w in family.explanation.workarounds if w.recovered >= _CURES), None)


def _is_like(family: Family, recipe: Recipe) -> bool:
    """Where a cure can tell members from others, one shared kind of operation is enough."""
    own, other = kinds_in(family.recipe), kinds_in(recipe)
    return bool(own & other) if _cure_of(family) else own <= other or other <= own


def _is_spared(glance: Glance, metric: str) -> bool:
    ratio = glance.ratio(metric) if metric in glance.values else -math.inf
    return glance.ran and metric not in glance.worse and ratio < _SPARED
