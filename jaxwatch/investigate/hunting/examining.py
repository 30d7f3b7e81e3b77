"""Puts a suspect through the one comparison, and finds where its change begins and what cures it.

A generated program is an ordinary case file here, so this is what `compare`, `bisect` and
`explain` do.
"""

import logging
import math
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from jaxwatch.builds.revisions import spans
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.investigate.advice.explaining import with_workarounds
from jaxwatch.investigate.causes.bisection import Bisection, is_most_of
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.hunting.generator.source import source_of
from jaxwatch.investigate.hunting.glances import FACTOR, THRESHOLDS
from jaxwatch.investigate.hunting.logbook import Logbook
from jaxwatch.investigate.programs import COSTLY
from jaxwatch.investigate.questions.cases import status_change
from jaxwatch.investigate.questions.culprit import find_culprit, needed_for
from jaxwatch.investigate.results import compare_results
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RESULT, STATUS, metric_named, ratio_of
from jaxwatch.model import Build, Cause, Comparison, Revision, Workload
from jaxwatch.probe.subjects import CaseFile
from jaxwatch.store.hunts import Family, Recipe
from jaxwatch.workloads.case_files import workload_of_case

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS, _SECONDS_FOR_A_WORKAROUND = 60.0, 20.0
_LINE = TypeAdapter(tuple[str, Family])


class Examiner:
    """Confirms and explains changes from a base to a head. It does neither twice."""

    def __init__(self, runner: Runner, base: Build, head: Build, logbooks: Path) -> None:
        self._runner, self._base, self._head, self._logbooks = runner, base, head, logbooks
        self._logbook = Logbook(logbooks / "families.jsonl", _LINE)
        self.line = self._revisions_between()

    def known(self, recipe: Recipe, metric: str) -> Family | None:
        """Return what has been measured of one program in one metric, if anything."""
        return self._logbook.entries.get(_key(recipe, metric))

    def compared(self, recipe: Recipe, metric: str) -> Family:
        """Compare one program in fresh processes. The verdict says whether it is confirmed."""
        if not (family := self.known(recipe, metric)):
            family = Family(recipe, metric, "unchanged")
            log.info("Confirming %s", family.name)
            family = _with_figures(family, self._compare(family))
            self._logbook.add({_key(recipe, metric): family})
        return family

    def explained(self, recipe: Recipe, metric: str) -> Family:
        """Add to a confirmed change its first bad revision, its layer and a workaround."""
        if (family := self.compared(recipe, metric)).is_explained:
            return family
        workload, change = self._workload(family), change_of(family, self._base, self._head)
        (cured,) = with_workarounds(self._runner, [workload], [change], _SECONDS_FOR_A_WORKAROUND)
        # That hint speaks of the option of `explain`.
        hints = tuple(hint for hint in cured.explanation.hints if "--budget" not in hint)
        told = replace(cured.explanation, hints=hints)
        try:
            if step := self._first_step(workload, change):
                family = replace(family, last_good=step.base.label, first_bad=step.head.label)
            family = replace(family, cause=self._cause(workload, step or change))
        except (JaxwatchError, BrokenRevision) as error:  # That must not end the whole hunt.
            told = told.with_hint(f"The search for its cause stopped: {error}")
        family = replace(family, explanation=told, is_explained=True)
        self._logbook.add({_key(recipe, metric): family})
        return family

    def _compare(self, family: Family) -> Comparison:
        workload, ends = self._workload(family), (self._base, self._head)
        if family.metric == RESULT.name:
            return compare_results(self._runner, workload, *ends)[0]
        if family.metric != STATUS.name:
            workload = workload.only(s for s in workload.series if s.metric.name == family.metric)
        elif change := status_change(self._runner, workload, *ends):
            return change
        # What screening took for a hang may just be very slow, so all its costs are compared.
        found = Comparer(self._runner, *ends, factor=FACTOR, shortcut=False).compare([workload])
        return max(found, key=lambda each: (each.direction == "worse", each.size))

    def _first_step(self, workload: Workload, change: Comparison) -> Comparison | None:
        if not self.line:
            return None
        self._runner.builds.announce_downloads(self.line, 2 + int(math.log2(len(self.line))))
        search = Bisection(self._runner, self._narrowed(workload, change))
        found = search.locate([change], self.line)
        return (
            found[0] if found and is_most_of(found[0], change) and not found[0].suspects else None
        )

    def _cause(self, workload: Workload, step: Comparison) -> Cause:
        workload, ends = self._narrowed(workload, step), [step.base.revision, step.head.revision]
        cause = with_causes(self._runner, [workload], [step])[0].cause
        # Only JAX's own commits can be searched, and only a clone that is here costs no download.
        if (
            cause.layer == "jax"
            and self.line
            and self._runner.builds.history.upstream.main_if_at_hand()
        ):
            found = find_culprit(self._runner, [workload], ends, step.metric, True).changes
            return next((each.cause for each in found if each.cause.commit), cause)
        return cause

    def _revisions_between(self) -> list[Revision]:
        """The revisions to search, or none where the sides differ in more than their age."""
        if self._base.settings != self._head.settings:
            return []
        try:
            return spans.between(
                self._runner.builds.history, self._base.revision, self._head.revision
            )
        except JaxwatchError:  # The base is not the older one.
            return []

    def _workload(self, family: Family) -> Workload:
        # Each has a folder of its own, since every run gets a private view of its folder.
        path = self._logbooks / "cases" / family.name / "case.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source_of(family.recipe))
        return _workload_of(family, path)

    @staticmethod
    def _narrowed(workload: Workload, change: Comparison) -> Workload:
        tolerance = None if change.metric is RESULT else math.inf
        return replace(needed_for(change.metric, workload), tolerance=tolerance)


def change_of(family: Family, base: Build, head: Build) -> Comparison:
    """Return a family's change as the comparison that it was made from."""
    workload, metric = _workload_of(family, Path()), metric_named(family.metric)
    own = (series for series in workload.series if series.metric is metric)
    before, after = family.values or (None, None)
    return Comparison(
        *(next(own, workload.placeholder_series(metric)), base, head, family.verdict),
        before=before,
        after=after,
        ratio=family.values and (family.ratio or ratio_of(*family.values)),
        interval=family.interval,
        pairs=family.pairs,
        reason=family.reason,
        phase=metric.phase,
        cause=family.cause,
        explanation=family.explanation,
    )


def _workload_of(family: Family, path: Path) -> Workload:
    """The tag lets four pairs settle a change that is large, or plainly absent."""
    whole = workload_of_case(family.name, CaseFile(str(path)), ())
    kept = whole.only(series for series in whole.series if series.metric.name in THRESHOLDS)
    return replace(kept, timeout=_TIMEOUT_SECONDS, tags=frozenset([COSTLY]))


def _with_figures(family: Family, found: Comparison) -> Family:
    family = replace(family, verdict=found.verdict, reason=found.reason)
    if found.ratio is None:
        return replace(family, metric=STATUS.name if found.failure else found.metric.name)
    return replace(
        family,
        metric=found.metric.name,
        values=found.values,
        ratio=found.ratio if math.isfinite(found.ratio) else None,
        interval=found.interval,
        pairs=found.pairs,
    )


def _key(recipe: Recipe, metric: str) -> str:
    return short_digest(source_of(recipe), metric)
