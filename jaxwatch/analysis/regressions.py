"""When a regression is over, and what became of each one in a stored series."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from jaxwatch.analysis.levels import Levels
from jaxwatch.analysis.network import Edge
from jaxwatch.analysis.shares import LITTLE
from jaxwatch.metrics import Threshold
from jaxwatch.model import Comparison, Pair, Regression

Recovery = Literal["fixed", "mostly fixed", "open"]


def recovery(rise: Pair, left: Pair, threshold: Threshold) -> Recovery:
    """Say how far a regression has been undone. Every command takes "fixed" from here.

    `rise` holds the values before and after the regression. `left` holds the value from before it
    and the value now, and may come from another machine or sitting, since only its ratio counts.

    A regression is fixed when what is left is too small for a step, and at least half of the rise
    is gone: 1.49 times does not undo 1.5 times. It is mostly fixed when no more than a quarter of
    its logarithm is left, such as 2 times of 16 times.

    >>> [recovery((1, 40), (1, now), Threshold(1.25)) for now in (1.2, 1.89, 10)]
    ['fixed', 'mostly fixed', 'open']
    """
    usual, worst = rise
    now = usual * left[1] / left[0] if left[0] else left[1]
    if now <= usual or (now <= (usual + worst) / 2 and not threshold.is_met(usual, now)):
        return "fixed"
    is_little = usual > 0 and now / usual <= (worst / usual) ** LITTLE
    return "mostly fixed" if is_little else "open"


class SeriesHistory:
    """The steps and the regressions of one series on one line."""

    def __init__(self, levels: Levels) -> None:
        self.levels, self._last = levels, len(levels.points) - 1
        self._differences = dict(self._between_neighbours())
        self._steps = {end: found for end, found in self._differences.items() if found.is_step}
        self._creeps = {edge: levels.between(*edge) for edge in self._slow_rises()}
        rises = {(end - 1, end): step for end, step in self._steps.items()} | self._creeps
        self._mends: dict[str, list[Comparison]] = {}  # By the commit before a regression.
        self._regressions = {
            edge: self._regression(*edge, rises[edge])
            for edge in sorted(rises, key=lambda edge: edge[1])
            if rises[edge].verdict == "regression"
        }

    def differences(self) -> list[Comparison]:
        """Return the steps between neighbours, and differences that may be one, oldest first."""
        return list(self._differences.values())

    def regressions(self) -> list[Regression]:
        """Return every rise, by a step or by slow creep, oldest first."""
        return list(self._regressions.values())

    def mends(self, regression: Regression) -> list[Comparison]:
        """Return the steps that removed some of a regression, oldest first."""
        return self._mends[regression.start.base.commit]

    def changes(self) -> list[tuple[Comparison, Regression | None]]:
        """Return every difference and creep, oldest first, with any regression that it begins."""
        found = {(end - 1, end): (each, None) for end, each in self._differences.items()} | {
            edge: (each.start, each) for edge, each in self._regressions.items()
        }
        return [found[edge] for edge in sorted(found, key=lambda edge: edge[1])]

    def open_questions(self) -> Iterator[Comparison]:
        """Yield what a direct comparison would settle: creep, and what is left of a regression."""
        for found in self._creeps.values():
            if found.evidence == "chain" and found.verdict != "unchanged":
                yield found
        for (start, _), regression in self._regressions.items():
            is_open = regression.status == "open"
            until = self._last if is_open else self.levels.points.index(regression.until)
            left = self.levels.between(start, until)
            is_unsure = left.evidence == "chain" and left.verdict == "unconfirmed"
            if is_unsure or (is_open and left.evidence == "none"):
                yield left

    def _between_neighbours(self) -> Iterator[tuple[int, Comparison]]:
        levels, values = self.levels, self.levels.values.tolist()
        for low, high in itertools.pairwise(range(len(values))):
            if links := levels.links(low, high):
                may_differ = any(link.verdict != "unchanged" for link in links)
            else:
                may_differ = levels.threshold(low, high).is_met(values[low], values[high])
            found = levels.between(low, high) if may_differ else None
            if found and found.verdict != "unchanged" and found.ratio is not None:
                yield high, found

    def _regression(self, start: int, end: int, rise: Comparison) -> Regression:
        over = next(
            (p for p in self._low_points(start, end, rise) if self._ends(start, end, rise, p)), None
        )
        drops = {p: s for p, s in self._steps.items() if p > end and s.verdict == "improvement"}
        until, left = over, None
        if until is None:
            until = self._last_known(start, max(drops, default=end))
            left = self.levels.between(start, until)
            # No one step need show the way down: it can also creep back.
            if left.evidence != "none" and self._is_back(start, until, rise):
                over, left = until, None
        mends = list(self._steps_back(end, until, is_fixed=over is not None))
        self._mends[rise.base.commit] = [step for step, _ in mends]
        found = Regression(
            *(rise, "open" if over is None else "fixed", self.levels.points[until]),
            left=left,
            mended=max(mends, key=lambda mend: mend[1])[0] if mends else None,
        )
        if end > start + 1:
            return replace(found, shape="creep")
        return replace(found, shape="spike") if over == end + 1 else found

    def _steps_back(
        self, end: int, until: int, is_fixed: bool
    ) -> Iterator[tuple[Comparison, float]]:
        """Yield each step back with how much it removed, unless it only undoes a later rise."""
        lowest, has_risen = end, False
        for point, step in self._steps.items():
            if not end < point <= until:
                continue
            if step.verdict == "regression":
                has_risen = True
                continue
            net = self.levels.between(lowest, point) if has_risen else step
            is_lower = net.verdict != "unchanged" and net.ratio is not None and net.ratio < 1
            if is_lower or (is_fixed and point == until):
                yield step, net.size
                lowest, has_risen = point, False

    def _last_known(self, start: int, last_step: int) -> int:
        """Return the last point that pairs join to the start, unless a later step outdates it."""
        joined = int(np.flatnonzero(self.levels.parts == self.levels.parts[start])[-1])
        if joined < last_step and self.levels.between(start, self._last).ratio is not None:
            return self._last
        return joined if joined > start else last_step

    def _low_points(self, start: int, end: int, rise: Comparison) -> Iterator[int]:
        """Yield the later points whose level is near enough to the old one for a closer look."""
        usual = float(self.levels.values[start])
        worst = max(usual * (rise.ratio or 1) if usual else 0, self.levels.values[end])
        widest = rise.metric.threshold(same_jaxlib=False)
        near = min(max(usual * widest.ratio, usual + widest.difference), (usual + worst) / 2)
        # Levels are fitted, and a direct comparison may find a little less.
        is_low = self.levels.values <= 1.1 * near
        is_low[[p for p, step in self._steps.items() if step.verdict == "improvement"]] = True
        return (int(point) for point in np.flatnonzero(is_low) if point > end)

    def _ends(self, start: int, end: int, rise: Comparison, point: int) -> bool:
        """Return whether a regression ends at a point. One lucky timing is not enough for that."""
        if not self._is_back(start, point, rise):
            return False
        drop = self._steps.get(point)
        if (drop and drop.verdict == "improvement") or self.levels.links(start, point):
            return True
        since = self.levels.between(end, point)
        return since.evidence == "exact" or bool(since.interval and since.interval[1] < 1)

    def _is_back(self, start: int, point: int, rise: Comparison) -> bool:
        left = self.levels.between(start, point)
        if left.before is None or left.after is None:
            return False
        threshold = self.levels.threshold(start, point)
        found = recovery(rise.values, left.values, threshold)
        if found == "mostly fixed" and (left.evidence, left.verdict) == ("chain", "unconfirmed"):
            # One processor's rise and another's fall can leave a remainder that neither has seen.
            own = self.levels.ratios_by_hardware(start, point)
            return len(own) > 1 and all(
                recovery(rise.values, (1, ratio), threshold) == "fixed" for ratio in own
            )
        return left.verdict != "regression" and found == "fixed"

    def _slow_rises(self) -> Iterator[Edge]:
        """Yield the ends of slow creep, between steps and among points that comparisons join."""
        parts = self.levels.parts.tolist()
        for first, stop in itertools.pairwise([0, *self._steps, len(parts)]):
            joined = defaultdict(list)
            for point in range(first, stop):
                joined[parts[point]].append(point)
            for points in joined.values():
                yield from (edge for edge in self._rises_among(points) if edge[1] > edge[0] + 1)

    def _rises_among(self, points: list[int]) -> Iterator[Edge]:
        """Yield each low with the peak after it, where the two meet the threshold."""
        values = dict(zip(points, self.levels.values[points].tolist(), strict=True))
        low = peak = points[0]
        found = None
        for point, value in values.items():
            rise, left = (values[low], values[peak]), (values[low], value)
            is_back = found and recovery(rise, left, self.levels.threshold(low, point)) == "fixed"
            if value <= values[low] or is_back:
                if found:
                    yield found
                low, peak, found = point, point, None
            elif value > values[peak]:
                peak = point
                if self.levels.threshold(low, peak).is_met(values[low], value):
                    found = low, peak
        if found:
            yield found
