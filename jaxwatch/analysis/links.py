"""A stored comparison as evidence: how far it can be trusted, alone and with its repetitions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from jaxwatch.metrics import Metric, Threshold
from jaxwatch.model import Build, Cause, Comparison, Series, Verdict

Z_95 = 1.96
# For a verdict without a test of its own: a record asks some 100,000 such questions.
Z_SURE = 4.5
# Deviations of a log ratio. A few pairs say little of their own scatter, so the usual one counts
# as three more. And no number of pairs removes what a whole sitting shares.
_USUAL_SCATTER, _WEIGHT_OF_USUAL = {"timed": 0.08, "memory": 0.05}, 3
_SHARED_ERROR, _SHARED_PART_OF_CHANGE = 0.015, 0.04


@dataclass(frozen=True, slots=True)
class Link:
    """A stored comparison, without its samples."""

    base: str  # Commits.
    head: str
    verdict: Verdict
    before: float
    after: float
    ratio: float
    interval: tuple[float, float] | None
    pairs: int
    phase: str | None
    cause: Cause
    hardware: str
    taken_at: int | None = None

    @classmethod
    def of(cls, found: Comparison) -> Self:
        """Return the link of a comparison that has values."""
        assert found.ratio is not None
        return cls(
            *(found.base.commit, found.head.commit, found.verdict, *found.values, found.ratio),
            *(found.interval, found.pairs, found.phase, found.cause, found.hardware),
        )

    @property
    def is_step(self) -> bool:
        return self.verdict in ("regression", "improvement")

    def comparison(self, series: Series, base: Build, head: Build) -> Comparison:
        values = (self.before, self.after, self.ratio, self.interval, self.pairs)
        return Comparison(
            series,
            base,
            head,
            self.verdict,
            *values,
            "",
            self.phase,
            self.cause,
            hardware=self.hardware,
        )

    def variance(self, metric: Metric) -> float:
        """Return the variance of the logarithm of its ratio."""
        count = max(self.pairs, 1)
        low, high = self.interval or (1.0, 1.0)
        # The interval of few pairs is wide for their fewness, about as Student's t is.
        errors = Z_95 + 2.6 / max(count - 1, 1)
        own = count * (math.log(high / low) / (2 * errors)) ** 2
        usual = _WEIGHT_OF_USUAL * _USUAL_SCATTER[metric.noise] ** 2
        scatter = ((count - 1) * own + usual) / (count - 1 + _WEIGHT_OF_USUAL)
        shared = _SHARED_ERROR**2 + (_SHARED_PART_OF_CHANGE * math.log(self.ratio)) ** 2
        return scatter / count + shared

    @property
    def has_logarithm(self) -> bool:
        return min(self.before, self.after, self.ratio, *(self.interval or ())) > 0


@dataclass(frozen=True, slots=True)
class LogRatio:
    """An estimate of a ratio, as its logarithm and the variance of that."""

    log: float
    variance: float

    @classmethod
    def of(cls, links: Sequence[Link], metric: Metric) -> "LogRatio":
        weights = [1 / link.variance(metric) for link in links]
        total = sum(w * math.log(link.ratio) for w, link in zip(weights, links, strict=True))
        return cls(total / sum(weights), 1 / sum(weights))

    @property
    def ratio(self) -> float:
        return math.exp(self.log)

    @property
    def interval(self) -> tuple[float, float]:
        reach = Z_95 * math.sqrt(self.variance)
        return math.exp(self.log - reach), math.exp(self.log + reach)

    def verdict(self, before: float, threshold: Threshold) -> Verdict:
        if not threshold.is_met(before, before * self.ratio):
            return "unchanged"
        if self.log**2 < Z_SURE**2 * self.variance:
            return "unconfirmed"
        return "regression" if self.log > 0 else "improvement"

    def contradicts(self, other: "LogRatio", threshold: Threshold) -> bool:
        """Return whether two estimates differ surely, and by as much as a step."""
        gap = LogRatio(self.log - other.log, self.variance + other.variance)
        return gap.verdict(1.0, Threshold(threshold.ratio)) in ("regression", "improvement")


def by_hardware(links: Sequence[Link]) -> dict[str, list[Link]]:
    grouped = defaultdict(list)
    for link in links:
        grouped[link.hardware].append(link)
    return grouped


def agreeing(links: Sequence[Link], metric: Metric, threshold: Threshold) -> Sequence[Link]:
    """Return the comparisons of one pair of revisions that agree with the one that counts.

    That is the largest rise on any hardware, or without one the largest change. A mean would hide
    a regression that only some processors have.
    """
    if len(kinds := by_hardware(links)) == 1:
        return links
    estimates = {hardware: LogRatio.of(own, metric) for hardware, own in kinds.items()}
    rises = [estimates[link.hardware] for link in links if link.verdict == "regression"]
    largest = max(rises or estimates.values(), key=lambda estimate: abs(estimate.log))
    return [link for link in links if not estimates[link.hardware].contradicts(largest, threshold)]


def pooled(links: Sequence[Link], metric: Metric, threshold: Threshold) -> Link:
    """Pool the repetitions of one comparison into one."""
    if len(links) == 1:
        return links[0]
    estimate, last = LogRatio.of(links, metric), links[-1]
    verdicts = {link.verdict for link in links} - {"unconfirmed"}
    return replace(
        last,
        verdict=verdicts.pop() if len(verdicts) == 1 else estimate.verdict(last.before, threshold),
        ratio=estimate.ratio,
        interval=estimate.interval,
        pairs=sum(link.pairs for link in links),
        hardware="; ".join(by_hardware(links)),
    )
