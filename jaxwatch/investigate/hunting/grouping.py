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
        log.info("Family %d, with %d suspects left", len(self.families) + 1, len(others))
        family = self.examiner.explained(first.recipe, first.metric)
        around = drawing.neighbours(first.recipe)
        seen = dict(zip(around, self.screen.look(around), strict=True))
        new = suspects_among(self.screen, [each for each in around if each not in self.neighbours])
        self.neighbours |= {first.recipe, *around}
        members = self._members(family, first, in_order([*others, *new]))
        taken = {(each.recipe, each.metric) for each in members}
        self._add(
            replace(
                family,
                hits=tuple(each for each in around if (each, first.metric) in taken),
                spares=tuple(each for each in around if _is_spared(seen[each], first.metric)),
            ),
            [first, *members],
        )
        others, new = (
            [each for each in group if (each.recipe, each.metric) not in taken]
            for group in (others, new)
        )
        found = {(each.recipe, each.metric) for each in self.families}
        smaller = [e for e in shrunk(self.screen, new) if (e.recipe, e.metric) not in found]
        return in_order([*others, *smaller])

    def _members(self, family: Family, first: Suspect, others: list[Suspect]) -> list[Suspect]:
        """Screen the others on each side of the family's first bad revision, and with its cure."""
        kinds, metric = kinds_in(first.recipe), first.metric
        cures = (each.env for each in family.explanation.workarounds if each.recovered >= _CURES)
        cure = next(cures, None)

        def is_related(other: frozenset[str]) -> bool:
            """A shared cure is evidence enough where they share any kind of operation."""
            return bool(kinds & other) if cure else kinds <= other or other <= kinds

        members = [e for e in others if e.metric == metric and is_related(kinds_in(e.recipe))]
        with contextlib.suppress(BrokenRevision):
            if members and family.first_bad and len(self.examiner.line) > 2:
                labels = family.last_good, family.first_bad
                ends = (each for each in self.examiner.line if each.label in labels)
                showing = self._showing(members, *self.runner.install_together(*ends))
                members = [each for each in members if each in showing]
            if members and cure:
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
        family = replace(family, operations=members[0].glance.primitives, programs=programs)
        self.families.append(replace(family, sentence=sentence_on(family, self.head.label)))


def _is_spared(glance: Glance, metric: str) -> bool:
    ratio = glance.ratio(metric) if metric in glance.values else -math.inf
    return glance.ran and metric not in glance.worse and ratio < _SPARED
