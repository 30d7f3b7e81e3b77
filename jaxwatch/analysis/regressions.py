"""When a regression is over, and what became of each one in a stored series."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from jaxwatch.analysis.steps import best_of, evidence_for, is_confirmed, is_trusted, step_between
from jaxwatch.metrics import Threshold
from jaxwatch.model import Comparison, Pair, Reading, Regression, Series

# A noisy series is judged by its thirds, and each needs enough points to outvote an outlier.
FEWEST_NOISY_POINTS = 9


@dataclass(frozen=True)
class Tolerance:
    """What may be left of a regression that counts as over: any one of the first three."""

    ratio: float = 1.0
    difference: float = 0.0
    share_of_logarithm: float = 0.0
    at_most_share: float = math.inf  # Of the rise itself, whatever the others allow.

    @classmethod
    def short_of(cls, threshold: Threshold) -> Self:
        """Too little for a step, and half of the way back: 1.49 times does not undo 1.5 times."""
        barely = 1 - 1e-9
        return cls(threshold.ratio * barely, threshold.difference * barely, at_most_share=0.5)


def is_over(regression: Pair, now: float, tolerance: Tolerance) -> bool:
    """Whether a value ends a regression, which is given by its values before and after."""
    usual, worst = regression
    share = tolerance.share_of_logarithm
    allowed = max(
        usual * tolerance.ratio, usual + tolerance.difference, usual ** (1 - share) * worst**share
    )
    return now <= min(allowed, usual + tolerance.at_most_share * (worst - usual))


class SeriesHistory:
    """The steps and the regressions of one series on one line.

    `paired` has its measurements in pairs, by the commit of the base and then of the head.
    """

    def __init__(
        self,
        series: Series,
        readings: Sequence[Reading],
        paired: Mapping[str, Mapping[str, Comparison]],
        on_steady_machine: bool,
    ) -> None:
        self._series, self._paired, self._is_steady = series, paired, on_steady_machine
        self._points = [reading for reading in readings if reading.value is not None]
        self._values = [reading.value or 0 for reading in self._points]
        self._position = {each.build.commit: index for index, each in enumerate(self._points)}
        self._steps: dict[int, Comparison] = {}  # By the position of the head.
        for end, (old, new) in enumerate(itertools.pairwise(self._points), start=1):
            check = paired.get(old.build.commit, {}).get(new.build.commit)
            if step := step_between(series, old, new, check):
                self._steps[end] = step

    def steps(self) -> list[Comparison]:
        """Every change between neighbours that meets the threshold, oldest first."""
        return list(self._steps.values())

    def regressions(self) -> list[Regression]:
        """Every rise that is not refuted, by a step or by slow creep, oldest first."""
        rises = {
            end: step
            for end, step in self._steps.items()
            if step.verdict == "regression" and evidence_for(step) != "refuted"
        }
        # Even a refuted step ends a stretch: it shows that the two sides' values do not compare.
        for start, stop in itertools.pairwise([0, *self._steps, len(self._points)]):
            for low, peak in self._creeps(range(start, stop)):
                creep = self._step(low, peak)
                assert creep
                rises[peak] = creep
        return [self._regression(rises[end]) for end in sorted(rises)]

    def changes(self) -> list[tuple[Comparison, Regression | None]]:
        """Every step and every creep, oldest first, each with the regression that it begins."""
        found = {end: (step, None) for end, step in self._steps.items()} | {
            self._position[each.start.head.commit]: (each.start, each)
            for each in self.regressions()
        }
        return [found[end] for end in sorted(found)]

    def unsettled(self) -> list[tuple[Comparison, Reading]]:
        """Confirmed regressions whose end no pair shows, each with the last reading."""
        return [
            (each.start, self._points[-1])
            for each in self.regressions()
            if evidence_for(each.start) == "confirmed"
            if each.status != "fixed" and not self._is_gone(each.start)
        ]

    def follow_up(self, step: Comparison) -> Comparison | None:
        """The paired measurement from a confirmed step's base that reaches furthest."""
        if evidence_for(step) != "confirmed":
            return None
        checks = self._paired[step.base.commit]
        return checks[max(checks, key=lambda commit: self._position.get(commit, -1))]

    def _regression(self, rise: Comparison) -> Regression:
        """A paired follow-up overrules what stored timings only suggest."""
        start, end = (self._position[build.commit] for build in (rise.base, rise.head))
        found, last = self._by_stored_values(rise, start, end), self._points[-1].build
        if found.status != "fixed" and (check := self.follow_up(rise)):
            reach = self._position[check.head.commit]
            if check.verdict == "regression" and reach >= self._position[found.until.commit]:
                found = Regression(rise, "open", last, remainder=check)
            elif found.status == "open" and self._is_gone(rise):
                found = Regression(rise, "gone", self._points[reach].build)
        if found.remainder and found.remainder.head.commit != last.commit:
            found = replace(found, remainder=None)
        if end > start + 1:
            return replace(found, shape="creep")
        is_brief = found.status != "open" and self._position[found.until.commit] == end + 1
        return replace(found, shape="spike") if is_brief else found

    def _by_stored_values(self, rise: Comparison, start: int, end: int) -> Regression:
        low_since = None
        for index in range(end + 1, len(self._points)):
            if not self._is_back(start, end, index):
                low_since = None
                continue
            drop, build = self._drop_at(index), self._points[index].build
            if self._series.metric.is_exact or (drop and is_confirmed(drop)):
                return Regression(rise, "fixed", build)
            low_since = low_since or index
            if self._is_refuted_drop(low_since):
                continue
            # One lucky timing must not close a regression that has better evidence than it.
            is_sure = is_trusted(rise, self._is_steady)
            if not is_sure or (drop and is_trusted(drop, self._is_steady)):
                return Regression(rise, "looks fixed", build)
        if low_since and not self._is_refuted_drop(low_since):
            return Regression(rise, "looks fixed", self._points[low_since].build)
        return Regression(rise, "open", self._points[-1].build)

    def _drop_at(self, index: int) -> Comparison | None:
        step = self._steps.get(index)
        return step if step and step.verdict == "improvement" else None

    def _is_refuted_drop(self, index: int) -> bool:
        drop = self._drop_at(index)
        return drop is not None and evidence_for(drop) == "refuted"

    def _is_back(self, start: int, end: int, index: int) -> bool:
        same_jaxlib = self._points[start].build.shares_jaxlib_with(self._points[index].build)
        tolerance = Tolerance.short_of(self._series.metric.threshold(same_jaxlib))
        return is_over((self._values[start], self._values[end]), self._values[index], tolerance)

    def _is_gone(self, step: Comparison) -> bool:
        left = self.follow_up(step)
        if not left or left.ratio is None or left.verdict not in ("unchanged", "improvement"):
            return False
        paired = best_of(step).values
        # The pairs have applied the threshold already.
        return is_over(paired, paired[0] * left.ratio, Tolerance(math.inf, at_most_share=0.5))

    def _creeps(self, stretch: range) -> Iterator[tuple[int, int]]:
        """Rises that meet the threshold only together."""
        if self._series.metric.is_exact:
            yield from self._exact_creeps(stretch)
        elif len(stretch) >= FEWEST_NOISY_POINTS:
            yield from self._noisy_creep(stretch)

    def _exact_creeps(self, stretch: range) -> Iterator[tuple[int, int]]:
        low = peak = stretch.start
        found = None
        for index in stretch:
            if self._values[index] <= self._values[low] or (found and self._is_back(*found, index)):
                if found:
                    yield found
                low, peak, found = index, index, None
            elif self._values[index] > self._values[peak]:
                peak = index
                found = (low, peak) if self._step(low, peak) else found
        if found:
            yield found

    def _noisy_creep(self, stretch: range) -> Iterator[tuple[int, int]]:
        size = len(stretch) // 3
        thirds = [stretch[:size], stretch[size:-size], stretch[-size:]]
        low, middle, peak = (
            statistics.median_low((self._values[i], i) for i in third) for third in thirds
        )
        if low[0] < middle[0] < peak[0] and self._step(low[1], peak[1]):
            yield low[1], peak[1]

    def _step(self, start: int, end: int) -> Comparison | None:
        """The step that two points would make as neighbours."""
        return step_between(self._series, self._points[start], self._points[end])
