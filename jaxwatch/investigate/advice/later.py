"""Finds out whether a later release mends a regression, and which pin avoids it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jaxwatch.analysis.avoid import doubles_a_cost, pin_for
from jaxwatch.analysis.conclusion import Harm, conclude, is_essential, ranked
from jaxwatch.analysis.halving import narrow
from jaxwatch.analysis.regressions import Recovery, recovery
from jaxwatch.builds.revisions import spans
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.results import result_difference
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.trial import LITTLE, MOST, Sighting, Trial
from jaxwatch.model import Build, Comparison, Explanation, Revision, Workaround, Workload

log = logging.getLogger(__name__)

_MOST_PAIRS, _MOST_OTHERS = 24, 3


def with_later_release(
    runner: Runner, workload: Workload, change: Comparison, beside: Sequence[Comparison] = ()
) -> Comparison:
    """Add the fix and the pin to a change for the worse from one release to a later one.

    The changes `beside` it tell whether it is felt, as the main part of a larger one.
    """
    good, bad = change.base.revision, change.head.revision
    if not (good.release and bad.release and good.release < bad.release):
        return change
    findings = ranked([change, *(c for c in beside if c.direction and c.series != change.series)])
    (own,) = (f for f in findings if any(c is change for c in (f.lead, *f.alike)))
    others = [
        each.lead
        for each in findings
        if each is not own and each.is_worse and each.harm > Harm.INDICATOR
        if each.lead.workload == change.workload
    ]
    try:
        told = _LaterReleases(runner, workload, change, others[:_MOST_OTHERS]).explain()
    except JaxwatchError as error:
        told = change.explanation.with_hint(f"No later release was tried. {error}")
    if own.harm is Harm.INDICATOR:  # Nobody should hold JAX back for what they cannot feel.
        told = replace(told, pin=None)
    return replace(change, explanation=told)


def with_workarounds_tried_on_newest(
    runner: Runner, workload: Workload, change: Comparison
) -> Comparison:
    """Add to each workaround of an open regression whether it works on the newest release."""
    newest = runner.builds.history.resolve_jax("latest")
    if change.head.revision == newest:
        return change
    tried = _LaterReleases(runner, workload, change).workarounds_on(newest)
    return replace(change, explanation=replace(change.explanation, workarounds=tuple(tried)))


@dataclass
class _LaterReleases:
    """The releases after a regression, each with the bad side's own settings and libraries."""

    runner: Runner
    workload: Workload
    change: Comparison
    others: Sequence[Comparison] = ()  # What else got worse with it, and can be felt.

    def explain(self) -> Explanation:
        told, good = self.change.explanation, self.change.base.revision
        if not self._is_jaxs_doing():
            return told.with_hint(f"No pin helps, since {good.label} alone does not avoid it.")
        history = self.runner.builds.history
        line = spans.between(history, good, history.resolve_jax("latest"))
        start, last = line.index(self.change.head.revision), len(line) - 1
        versions = [each.release for each in line if each.release]
        unfixed = replace(told, pin=pin_for(versions[1:], versions[0], None))
        if start == last:
            return unfixed.with_hint(f"{line[last].label} is the newest release.")
        # The next release is the likeliest, and a still later one may be slow for another reason.
        newest, end = self._sighting(line[last]), start + 1
        if end < last and self._sighting(line[end]).answer != "no":
            end = last if newest.answer != "no" else self._first_without_it(line, end)
        state, left = self._state_on(line[end], newest if end == last else None)
        # A release at the very edge of "mostly fixed" must not hide the later ones.
        for is_last_try in (False, True):
            if state in (None, "open") and end < last and newest.answer == "no":
                end = last if is_last_try else self._first_without_it(line, end)
                state, left = self._state_on(line[end], newest if end == last else None)
        if state in (None, "open"):
            # Where most of it has gone by itself, any setting would seem to work.
            if newest.share is None or newest.share >= MOST:
                unfixed = replace(unfixed, workarounds=tuple(self.workarounds_on(line[last])))
            where = line[end].label + (", the newest release," if end == last else "")
            return unfixed.with_hint(_still_open(where, state, left, good))
        pin = pin_for(versions[1:end], versions[0], versions[end])
        if trouble := self._other_trouble(line[end]):
            told, pin = told.with_hint(f"On {line[end].label} {trouble}."), unfixed.pin or pin
        elif newest.answer != "no" or self._changes_the_result(line[last]):
            # Any open-ended pin would install the newest.
            trouble = {"yes": "it is back", "no": "its result differs"}.get(
                newest.answer, newest.reason
            )
            told = told.with_hint(f"On {line[last].label}, the newest release, {trouble}.")
            pin = f"jax=={versions[end]}"
        if pin != unfixed.pin and (stays := self._what_stays(line[end])):
            told = told.with_hint(f"The regression in {stays} is still there on {line[end].label}.")
        if pin != unfixed.pin and self.change.cause.layer in ("jaxlib", "both"):
            told = told.with_hint("Upgrade jaxlib with jax, which may accept an older one.")
        is_whole = state == "fixed"
        return replace(told, fixed_in=line[end].label, left=None if is_whole else left, pin=pin)

    def _is_jaxs_doing(self) -> bool:
        """Whether going back to the good release is enough, with all else as on the bad side."""
        base, head = self.change.base, self.change.head
        is_all_that_differs = (base.settings, base.overrides) == (head.settings, head.overrides)
        if is_all_that_differs:
            return self.change.cause.layer != "library"
        return self._sighting(base.revision).answer == "no"

    def _other_trouble(self, release: Revision) -> str | None:
        """What speaks against a release that has the fix. A failure hid all costs until there."""
        if self._changes_the_result(release):
            return "its result differs"
        timings = self.workload.only(filter(is_essential, self.workload.series))
        if self.change.is_step or not timings.series:
            return None
        base, other = self._beside_the_base(release)
        comparer = Comparer(self.runner, base, other, most_pairs=_MOST_PAIRS)
        worst = conclude(comparer.compare([timings])).worst
        if not (worst and worst.ratio and doubles_a_cost(worst)):
            return None
        return f"its {worst.metric.name} is {worst.ratio:.3g} times that of {worst.base.label}"

    def _what_stays(self, release: Revision) -> str:
        base, other = self._beside_the_base(release)
        trial = Trial(self.runner, self.workload, base, other)
        return ", ".join(c.series.key for c in self.others if trial.shows(c).answer == "yes")

    def _changes_the_result(self, release: Revision) -> bool:
        base, other = self._beside_the_base(release)
        return bool(result_difference(self.runner, self.workload, base, other).words)

    def _first_without_it(self, line: list[Revision], start: int) -> int:
        def is_mended(_: int, middle: int, __: int) -> bool | None:
            return {"no": True, "yes": False}.get(self._sighting(line[middle]).answer)

        return narrow(start, len(line) - 1, is_mended)[1]

    def _beside_the_base(self, release: Revision, added: Workaround | None = None) -> list[Build]:
        """The good side, and this release with the bad side's settings. Raises BrokenRevision."""
        head = self.change.head.with_settings(added.env if added else {})
        other = self.runner.install(release, dict(head.settings), head.overrides)
        return self.runner.together(replace(self.change.base, python=None), other)

    def _sighting(self, release: Revision, added: Workaround | None = None) -> Sighting:
        """Whether much of the regression is there. It is only "no" where the workload runs."""
        log.info("Trying %s, for a fix", release.label)
        try:
            base, other = self._beside_the_base(release, added)
        except BrokenRevision as error:
            return Sighting("unknown", str(error))
        (outcome,) = self.runner.measure_once(self.workload, other)
        if not outcome.ran and self.change.is_step:
            return Sighting("unknown", outcome.reason)
        bar = MOST if added else LITTLE  # A workaround may be a partial one.
        return Trial(self.runner, self.workload, base, other).shows(self.change, bar)

    def _state_on(
        self, release: Revision, seen: Sighting | None
    ) -> tuple[Recovery | None, float | None]:
        """How far a release has undone it, if that can be told, and the ratio that is left."""
        if seen and (seen.answer != "no" and (seen.share is None or seen.share >= MOST)):
            return ("open" if seen.answer == "yes" else None), seen.ratio
        if not self.change.is_step:
            return "fixed", None
        base, other = self._beside_the_base(release)
        comparer = Comparer(self.runner, base, other, most_pairs=_MOST_PAIRS)
        (found,) = comparer.compare([self.workload.only([self.change.series])])
        if found.ratio is None or found.verdict == "unconfirmed":
            return None, None
        threshold = self.change.metric.threshold(same_jaxlib=False)
        return recovery(self.change.values, found.values, threshold), found.ratio

    def workarounds_on(self, newest: Revision) -> list[Workaround]:
        """The workarounds, each with whether it also works on the release that users get today."""
        return [
            replace(each, works_on=(*each.works_on, newest.label))
            if self._sighting(newest, each).answer == "no" and self._has_an_effect(newest, each)
            else replace(each, fails_on=(newest.label,))
            for each in self.change.explanation.workarounds
        ]

    def _has_an_effect(self, release: Revision, added: Workaround) -> bool:
        """A release may have mended half of it by itself, and accept a flag that it ignores."""
        if not self.change.is_step:
            return True
        without, given = (self._beside_the_base(release, each)[1] for each in (None, added))
        comparer = Comparer(self.runner, without, given, shortcut=False, most_pairs=_MOST_PAIRS)
        (found,) = comparer.compare([self.workload.only([self.change.series])])
        return found.verdict == "improvement"


def _still_open(where: str, state: Recovery | None, left: float | None, good: Revision) -> str:
    if not state:
        return f"Whether {where} mends it could not be settled."
    words = f"it is still {left:.3g} times that of {good.label}" if left else "it is still there"
    return f"On {where} {words}."
