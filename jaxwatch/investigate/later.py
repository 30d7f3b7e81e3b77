"""Whether a later release mends a regression, and the pin that avoids it."""

import logging
import statistics
from dataclasses import dataclass, field, replace

from jaxwatch.analysis.avoid import pin_for
from jaxwatch.analysis.halving import narrow
from jaxwatch.builds.revisions import spans
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.results import result_difference
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.metrics import RESULT, ratio_of
from jaxwatch.model import Comparison, Explanation, Revision, Workload

log = logging.getLogger(__name__)

_ROUNDS, _MOST_PAIRS = 3, 24
# A fix may leave this much of the logarithm of a regression, and never more than this factor.
_SHARE_LEFT, _MOST_LEFT = 0.25, 2.0
_BEYOND_NOISE = 1.75


def with_later_release(runner: Runner, workload: Workload, change: Comparison) -> Comparison:
    """For a change for the worse between two releases. Any other stays as it is."""
    good, bad = change.base.revision, change.head.revision
    if not (good.release and bad.release and good.release < bad.release):
        return change
    try:
        found = _Later(runner, workload, change).look()
    except JaxwatchError as error:
        found = Explanation(hints=(f"No later release was tried. {error}",))
    hints = (*change.explanation.hints, *found.hints)
    told = replace(change.explanation, fixed_in=found.fixed_in, pin=found.pin, hints=hints)
    return replace(change, explanation=told)


@dataclass
class _Later:
    runner: Runner
    workload: Workload
    change: Comparison
    _as_bad: set[Revision] = field(default_factory=set)  # Where every pair showed most of it.

    def look(self) -> Explanation:
        history, good = self.runner.builds.history, self.change.base.revision
        line = spans.between(history, good, history.resolve_jax("latest"))
        start, last = line.index(self.change.head.revision), len(line) - 1
        versions = [each.release for each in line if each.release]
        unfixed = Explanation(pin=pin_for(versions[1:], versions[0], None))
        if start == last:
            return replace(unfixed, hints=(f"{line[last].label} is the newest release.",))
        # The next release is the likeliest, and a still later one may be slow for another reason.
        end = start + 1
        if not (is_mended := self._is_mended(line[end])) and end < last:
            if is_mended := self._is_mended(line[last]):
                end = narrow(end, last, lambda _, middle, __: self._is_mended(line[middle]))[1]
            else:
                end = last
        if is_mended is None:
            return replace(unfixed, hints=(f"It cannot be measured on {line[end].label}.",))
        is_sure, left = (
            (True, "") if line[end] in self._as_bad else self._confirm(line[end], is_mended)
        )
        if not is_sure:
            return replace(unfixed, hints=(f"Whether {line[end].label} mends it is not settled.",))
        if not is_mended:
            words = left or "it is still there"
            return replace(unfixed, hints=(f"On {line[end].label}, the newest release, {words}.",))
        pin = pin_for(versions[1:end], versions[0], versions[end])
        hints = (f"On {line[end].label} {left}.",) if left else ()
        return Explanation(fixed_in=line[end].label, pin=pin, hints=hints)

    @property
    def _allowed(self) -> float:
        threshold = self.change.metric.threshold(same_jaxlib=False).ratio
        ratio = self.change.ratio or 1.0
        return min(max(threshold, ratio**_SHARE_LEFT), _MOST_LEFT, ratio**0.5)

    def _is_mended(self, release: Revision) -> bool | None:
        """By a few pairs with the good release. None where it cannot be told."""
        log.info("Trying %s, for a fix", release.label)
        runner, change = self.runner, self.change
        try:
            base, other = runner.install_together(change.base.revision, release)
        except BrokenRevision:
            return None
        runs = isinstance(runner.measure_once(self.workload, other)[0], dict)
        if change.metric is RESULT and runs:
            return not result_difference(runner, self.workload, base, other, [])
        if not change.is_step:
            part = self.workload.part_with(change.series) if change.series.task != "exact" else None
            return runs and (not part or isinstance(runner.measure(part, other)[0], dict))
        part, ratios = self.workload.part_with(change.series), []
        for number in range(1 if change.metric.is_exact else _ROUNDS):
            old, new = (
                value_in(o, change.series.key) for o in runner.pair(part, base, other, number)
            )
            if old is None or new is None:
                return None
            ratios.append(ratio_of(old, new))
        if min(ratios) > max(_BEYOND_NOISE, (change.ratio or 1.0) ** (1 - _SHARE_LEFT)):
            self._as_bad.add(release)
        return statistics.median(ratios) <= self._allowed

    def _confirm(self, release: Revision, is_mended: bool) -> tuple[bool, str]:
        """Whether a full comparison agrees, and in words what it finds to be left."""
        if not self.change.is_step:
            return True, ""
        base, other = self.runner.install_together(self.change.base.revision, release)
        comparer = Comparer(self.runner, base, other, most_pairs=_MOST_PAIRS)
        (found,) = comparer.compare([self.workload.only([self.change.series])])
        if found.ratio is None or found.verdict == "unconfirmed":
            return False, ""
        is_worse = found.verdict == "regression"
        left = f"it is still {found.ratio:.3g} times that of {base.label}" if is_worse else ""
        return is_mended == (not is_worse or found.ratio <= self._allowed), left
