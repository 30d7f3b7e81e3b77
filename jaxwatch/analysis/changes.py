"""What became of each step of a series, and the slow creep between its steps."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from jaxwatch.analysis.findings import Finding, with_phases
from jaxwatch.analysis.steps import FollowUp, JudgedStep, Record, Step, find_steps
from jaxwatch.analysis.thresholds import is_exact, ratio_of

Shape = Literal["step", "spike", "creep"]
Status = Literal["open", "fixed", "looks fixed", "gone"]

# A noisy series is judged by its thirds, and each needs enough points to outvote an outlier.
FEWEST_NOISY_POINTS = 9


@dataclass(frozen=True, slots=True)
class Change:
    judged: JudgedStep
    shape: Shape
    status: Status | None = None  # Only a regression has one.
    until: Record | None = None  # Where it was fixed, or else last measured.

    @property
    def remainder(self) -> FollowUp | None:
        """The paired measurement that shows a timed regression to be open still."""
        check = self.judged.follow_up
        if self.status != "open" or self.judged.evidence != "confirmed" or not check:
            return None
        is_current = self.until is not None and check.commit == self.until.commit
        return check if is_current and check.finding.kind == "regression" else None


def is_worse(step: Step) -> bool:
    return step.values[1] > step.values[0]


def is_confirmed(judged: JudgedStep) -> bool:
    return judged.evidence in ("exact", "confirmed")


def phase_of(judged: JudgedStep, siblings: Mapping[str, str]) -> str | None:
    """`siblings` names the series of the same case's other timings, by metric."""
    step = judged.step
    if judged.confirmation and judged.confirmation.phase:
        return judged.confirmation.phase
    findings = [
        Finding(name, "", metric, "seconds", "regression", before, after)
        for metric, name in ({step.metric: step.benchmark} | dict(siblings)).items()
        if _is_number(before := step.before.values.get(name))
        if _is_number(after := step.after.values.get(name))
    ]
    return with_phases(findings)[0].phase


class SeriesHistory:
    """One series on one line, with the verdict on each of its steps."""

    def __init__(
        self,
        line: Sequence[Record],
        benchmark: str,
        metric: str,
        unit: str,
        steps: Sequence[JudgedStep],
        on_steady_machine: bool,
    ) -> None:
        self._benchmark, self._metric, self._unit = benchmark, metric, unit
        self._is_steady = on_steady_machine
        self._points = [record for record in line if _is_number(record.values.get(benchmark))]
        self._values: list[float] = [record.values[benchmark] or 0 for record in self._points]
        self._position = {record.commit: index for index, record in enumerate(self._points)}
        self._steps = {self._position[judged.step.after.commit]: judged for judged in steps}

    def changes(self) -> list[Change]:
        """Every step and every creep, oldest first."""
        found = [(end, self._change(judged, end - 1, end)) for end, judged in self._steps.items()]
        # Even a refuted step ends a stretch: it shows that the two sides' values do not compare.
        for start, stop in itertools.pairwise([0, *sorted(self._steps), len(self._points)]):
            for low, peak in self._creeps(range(start, stop)):
                step = self._step(low, peak)
                assert step
                found.append((peak, self._change(JudgedStep(step, self._unit, None), low, peak)))
        return [change for _, change in sorted(found, key=lambda item: item[0])]

    def unsettled(self) -> list[tuple[JudgedStep, Record]]:
        """Confirmed regressions whose end no paired measurement shows, with the last revision."""
        return [
            (change.judged, self._points[-1])
            for change in self.changes()
            if change.judged.evidence == "confirmed"
            and change.status not in (None, "fixed")
            and not _is_gone(change.judged)
        ]

    def _change(self, judged: JudgedStep, start: int, end: int) -> Change:
        shape: Shape = "step" if end == start + 1 else "creep"
        if not is_worse(judged.step) or judged.evidence == "refuted":
            return Change(judged, shape)
        status, until = self._fate(judged, start, end)
        if shape == "step" and status != "open" and until == end + 1:
            shape = "spike"
        return Change(judged, shape, status, self._points[until])

    def _fate(self, judged: JudgedStep, start: int, end: int) -> tuple[Status, int]:
        """A paired follow-up overrules what stored timings only suggest."""
        status, until = self._stored_fate(judged, start, end)
        check = judged.follow_up
        if status == "fixed" or judged.evidence != "confirmed" or not check:
            return status, until
        reach = self._position.get(check.commit, end)
        if check.finding.kind == "regression" and reach >= until:
            return "open", len(self._points) - 1
        return ("gone", reach) if status == "open" and _is_gone(judged) else (status, until)

    def _stored_fate(self, judged: JudgedStep, start: int, end: int) -> tuple[Status, int]:
        last = len(self._points) - 1
        low_since = None
        for index in range(end + 1, last + 1):
            if not self._is_back(start, end, index):
                low_since = None
                continue
            drop = self._drop_at(index)
            if is_exact(self._metric) or (drop and is_confirmed(drop)):
                return "fixed", index
            low_since = low_since or index
            if self._is_refuted_drop(low_since):
                continue
            # One lucky timing must not close a regression that has better evidence than it.
            if not self._is_trusted(judged) or (drop and self._is_trusted(drop)):
                return "looks fixed", index
        if low_since and not self._is_refuted_drop(low_since):
            return "looks fixed", low_since
        return "open", last

    def _drop_at(self, index: int) -> JudgedStep | None:
        judged = self._steps.get(index)
        return judged if judged and not is_worse(judged.step) else None

    def _is_refuted_drop(self, index: int) -> bool:
        drop = self._drop_at(index)
        return drop is not None and drop.evidence == "refuted"

    def _is_back(self, start: int, end: int, index: int) -> bool:
        """Within the threshold is not enough: 1.49 times does not fix a step of 1.5 times."""
        before, after, now = (self._values[i] for i in (start, end, index))
        return now <= before or (now <= (before + after) / 2 and not self._step(start, index))

    def _creeps(self, stretch: range) -> Iterator[tuple[int, int]]:
        """Rises that meet the threshold only together."""
        if is_exact(self._metric):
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

    def _step(self, start: int, end: int) -> Step | None:
        """The step that two points would make as neighbours."""
        ends = [self._points[start], self._points[end]]
        return next(find_steps(ends, self._benchmark, self._metric), None)

    def _is_trusted(self, judged: JudgedStep) -> bool:
        return judged.is_trusted(self._is_steady)


def _is_gone(judged: JudgedStep) -> bool:
    """By the rule of `_is_back`, on paired values."""
    left = judged.follow_up.finding if judged.follow_up else None
    if not left or left.ratio is None or left.kind not in ("unchanged", "improvement"):
        return False
    return left.ratio <= (1 + ratio_of(*judged.values)) / 2


def _is_number(value: float | None) -> bool:
    return value is not None and not math.isnan(value)
