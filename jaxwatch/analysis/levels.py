"""One answer for any two revisions, from all that any machine has stored of a series.

Values of two machines are never compared. Only ratios join, each taken on one machine.
"""

import abc
import bisect
import functools
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxwatch.analysis.judging import judge
from jaxwatch.analysis.links import Link, LogRatio, agreeing, by_hardware, pooled
from jaxwatch.analysis.network import Edge, Network
from jaxwatch.metrics import Threshold, ratio_of
from jaxwatch.model import Build, Cause, Comparison, Layer, Line, Pair, Reading, Series, Verdict

Stored = Mapping[str, Mapping[str, Reading]]  # By machine, and then by commit.
Values = dict[int, float]  # By point.


@dataclass(frozen=True)
class Disagreement:
    """Two revisions whose ratio depends on the hardware."""

    series: Series
    base: Build
    head: Build
    ratios: Mapping[str, float]  # By hardware.


def levels_of(
    series: Series,
    builds: Sequence[Build],
    stored: Stored,
    links: Sequence[Link],
    unsteady: Collection[str] = (),
) -> "Levels":
    """Fit a series' levels to all that is stored of it, over builds that come oldest first.

    An `unsteady` machine is other hardware on each run, so its plain values are not compared.
    """
    kind = ExactLevels if series.metric.is_exact else NoisyLevels
    return kind(series, builds, stored, links, unsteady)


class Levels(abc.ABC):
    """A series at its points: the builds on which it has a value, oldest first."""

    values: np.ndarray  # They compare only within a part, or on the scale.
    parts: np.ndarray  # For each point, a number that it shares with those joined to it.
    is_on_scale: np.ndarray  # Whether the value is in terms of the machine `scale`.

    def __init__(
        self,
        series: Series,
        builds: Sequence[Build],
        stored: Stored,
        links: Sequence[Link],
        unsteady: Collection[str],
    ) -> None:
        self.series, self._unsteady = series, unsteady
        self._disagreements: list[Disagreement] | None = None
        valued = {c: r for own in stored.values() for c, r in own.items() if r.value is not None}
        linked = {commit for link in links for commit in (link.base, link.head)}
        self.points = [
            valued[commit].build if commit in valued else build
            for build in builds
            if (commit := build.commit) in valued or commit in linked
        ]
        point_of = {build.commit: point for point, build in enumerate(self.points)}
        self._links: dict[Edge, list[Link]] = {}
        for link in links:
            if (low := point_of[link.base]) < (high := point_of[link.head]):
                self._links.setdefault((low, high), []).append(link)
        own_values = {
            machine: {point_of[c]: r.value for c, r in own.items() if r.value is not None}
            for machine, own in stored.items()
        }
        fullest_first = sorted(own_values, key=lambda name: (-len(own_values[name]), name))
        self.scale = next(iter(fullest_first), "")
        self._fit({machine: own_values[machine] for machine in fullest_first})

    def between(self, low: int, high: int) -> Comparison:
        """Compare an earlier point with a later one: ratio, interval, verdict and cause."""
        found = self._between(low, high)
        if not found.is_step:
            return found
        base, head = found.base, found.head
        alike = [link for link in self.links(low, high) if link.verdict == found.verdict]
        blamed = [link.cause for link in reversed(alike) if link.cause.evidence]
        # The project's own commits differ in its library, and run on one JAX.
        varied: Layer = "library" if head.revision.line is Line.PROJECT else "jax"
        if varied == "library":
            blamed = [cause for cause in blamed if cause.layer == "library"]
        if blamed:
            return replace(found, cause=min(blamed, key=lambda cause: cause.layer == "unknown"))
        is_alone = base.jaxlib and (base.jaxlib, base.libraries) == (head.jaxlib, head.libraries)
        return replace(found, cause=Cause(varied) if is_alone else Cause())

    def links(self, low: int, high: int) -> Sequence[Link]:
        """Return the direct comparisons of two points."""
        return self._links.get((low, high), ())

    def edges(self) -> Collection[Edge]:
        return self._links.keys()

    def threshold(self, low: int, high: int) -> Threshold:
        return self.series.metric.threshold(self.points[low].shares_jaxlib_with(self.points[high]))

    def ratios_by_hardware(self, low: int, high: int) -> list[float]:
        """Return the ratio of two points on each hardware whose own pairs join them."""
        return []

    def disagreements(self) -> list[Disagreement]:
        """Return where the ratio of two points depends on the hardware."""
        if self._disagreements is None:
            self._disagreements = list(self._find_disagreements())
        return self._disagreements

    @abc.abstractmethod
    def _find_disagreements(self) -> Iterator[Disagreement]: ...

    @abc.abstractmethod
    def _fit(self, stored: Mapping[str, Values]) -> None: ...

    @abc.abstractmethod
    def _between(self, low: int, high: int) -> Comparison: ...

    def _apart(self, low: int, high: int) -> Comparison:
        return Comparison(self.series, self.points[low], self.points[high], "unconfirmed")


class ExactLevels(Levels):
    """The levels of an exact metric.

    One machine's values compare with each other, and machines join where they share a point.
    """

    def _fit(self, stored: Mapping[str, Values]) -> None:
        self._sources: dict[str, Values] = defaultdict(dict)
        self._sources |= {name: own for name, own in stored.items() if name not in self._unsteady}
        for (low, high), links in self._links.items():
            for link in links:
                self._sources[link.hardware] |= {low: link.before, high: link.after}
        singles = [{p: v} for name in self._unsteady for p, v in stored.get(name, {}).items()]
        left = [own for own in [*self._sources.values(), *singles] if own]
        self.values, self.parts = np.zeros(len(self.points)), np.zeros(len(self.points), int)
        self.is_on_scale = np.zeros(len(self.points), bool)
        is_placed = np.zeros(len(self.points), bool)
        for number in itertools.count():
            if not (left := [own for own in left if not is_placed[next(iter(own))]]):
                break
            joined = dict(left[0])
            while touching := [own for own in left if len(own) > 1 and _overlap(own, joined)]:
                _extend(joined, touching[0])
            points = list(joined)
            self.values[points], self.parts[points] = list(joined.values()), number
            is_placed[points] = True
            self.is_on_scale[points] = (
                not number or stored.get(self.scale, {}).keys() >= joined.keys()
            )

    def _between(self, low: int, high: int) -> Comparison:
        threshold = self.threshold(low, high)

        def weight(values: Pair) -> tuple[bool, bool, float]:
            """A rise on any machine counts first, then any step, and then the larger change."""
            is_step, ratio = threshold.is_met(*values), ratio_of(*values)
            size = abs(math.log(ratio)) if ratio > 0 else math.inf
            return is_step and values[1] > values[0], is_step, size

        sources = self._sources.values()
        if seen := [(own[low], own[high]) for own in sources if low in own and high in own]:
            return self._judge(low, high, *(max(seen, key=weight) if seen[1:] else seen[0]))
        if self.parts[low] != self.parts[high]:
            return self._apart(low, high)
        return self._judge(low, high, float(self.values[low]), float(self.values[high]))

    def _find_disagreements(self) -> Iterator[Disagreement]:
        neighbours = itertools.pairwise(range(len(self.points)))
        for low, high in neighbours if len(self._sources) > 1 else ():
            if sum(low in own and high in own for own in self._sources.values()) > 1:
                seen = self._seen(low, high)
                ratios = {name: found.ratio or 0.0 for name, found in seen.items()}
                margin = Threshold(max(self.threshold(low, high).ratio, 1.01))
                is_wide = margin.is_met(min(ratios.values()), max(ratios.values()))
                if is_wide and any(found.is_step for found in seen.values()):
                    yield Disagreement(self.series, self.points[low], self.points[high], ratios)

    def _seen(self, low: int, high: int) -> dict[str, Comparison]:
        return {
            name: self._judge(low, high, own[low], own[high])
            for name, own in self._sources.items()
            if low in own and high in own
        }

    def _judge(self, low: int, high: int, before: float, after: float) -> Comparison:
        old, new = Reading(self.points[low], before), Reading(self.points[high], after)
        return judge(self.series, old, new)


def _overlap(own: Values, joined: Values) -> bool:
    """Return whether a machine's values share a point with the joined ones, and add another."""
    return not own.keys().isdisjoint(joined) and not own.keys() <= joined.keys()


def _extend(joined: Values, own: Values) -> None:
    """Add another machine's points, by their ratio to the nearest point that both have."""
    shared = sorted(own.keys() & joined.keys())
    for point in own.keys() - joined.keys():
        near = shared[max(0, bisect.bisect(shared, point) - 1)]
        is_plain = own[near] == joined[near] or not (own[near] and joined[near])
        offset = own[point] + joined[near] - own[near]
        joined[point] = offset if is_plain else own[point] * joined[near] / own[near]


class NoisyLevels(Levels):
    """The levels of a timing, or of resident memory.

    Only pairs count. A machine's plain values set the scale, and prove nothing.
    """

    def _fit(self, stored: Mapping[str, Values]) -> None:
        self._outvoted: set[Link] = set()
        self._network = self._network_of(self._links)
        self._outvoted = set(self._lone_drops())
        if self._outvoted:
            self._network = self._network_of(self._links)
        self.parts, logs = self._network.parts, self._network.logs
        seen: Values = {}
        for (low, high), (link, *_) in self._links.items():
            seen |= {low: link.before, high: link.after}
        members = defaultdict(list)
        for point, part in enumerate(self.parts):
            members[part].append(point)
        self.values = np.zeros(len(self.points))
        self.is_on_scale = np.zeros(len(self.points), bool)
        for points in members.values():
            source = next(
                own for own in [*stored.values(), seen] if not own.keys().isdisjoint(points)
            )
            growth = dict(zip(points, np.exp(logs[points]).tolist(), strict=True))
            unit = statistics.median(source[p] / growth[p] for p in points if p in source)
            self.values[points] = [unit * each for each in growth.values()]
            self.is_on_scale[points] = source is stored.get(self.scale, seen)

    def _between(self, low: int, high: int) -> Comparison:
        metric, threshold = self.series.metric, self.threshold(low, high)
        ends, before = (self.points[low], self.points[high]), float(self.values[low])
        direct = pooled(own, metric, threshold) if (own := self._counted(low, high)) else None
        if direct and not direct.has_logarithm:
            return replace(direct, pairs=max(direct.pairs, 1), cause=Cause()).comparison(
                self.series, *ends
            )
        verdict: Verdict
        if direct and direct.verdict != "unconfirmed":  # It has passed a test of its own.
            verdict, ratio = direct.verdict, direct.ratio
            interval = direct.interval or LogRatio.of([direct], metric).interval
        elif estimate := self._network.between(low, high):
            verdict, ratio, interval = (
                estimate.verdict(before, threshold),
                estimate.ratio,
                estimate.interval,
            )
        elif self.is_on_scale[low] and self.is_on_scale[high]:
            after = float(self.values[high])
            verdict = "unconfirmed" if threshold.is_met(before, after) else "unchanged"
            return Comparison(self.series, *ends, verdict, before, after, ratio_of(before, after))
        else:
            return self._apart(low, high)
        return Comparison(
            *(self.series, *ends, verdict, before, before * ratio, ratio, interval),
            pairs=max(direct.pairs, 1) if direct else 0,
            phase=(direct and direct.phase) or metric.phase,
            hardware=direct.hardware if direct else "",
        )

    def ratios_by_hardware(self, low: int, high: int) -> list[float]:
        kinds = {link.hardware for links in self._links.values() for link in links}
        chains = (self._chains_on(hardware).between(low, high) for hardware in sorted(kinds))
        return [each.ratio for each in chains if each]

    def _chains_on(self, hardware: str) -> Network:
        return self._network_of({e: by_hardware(own)[hardware] for e, own in self._links.items()})

    def _find_disagreements(self) -> Iterator[Disagreement]:
        """Yield each comparison that all other hardware contradicts, directly or by a chain."""
        kinds = {link.hardware for links in self._links.values() for link in links}
        found: dict[Edge, dict[str, float]] = defaultdict(dict)
        for hardware in sorted(kinds) if len(kinds) > 1 else ():
            split = {edge: by_hardware(links) for edge, links in self._links.items()}
            own = {edge: kind.pop(hardware) for edge, kind in split.items() if hardware in kind}
            others = self._network_of(
                {e: [*itertools.chain(*kind.values())] for e, kind in split.items()}
            )
            for edge, links in own.items():
                if (theirs := others.between(*edge)) and all(e.has_logarithm for e in links):
                    ours = LogRatio.of(links, self.series.metric)
                    if ours.contradicts(theirs, self.threshold(*edge)):
                        found[edge] |= {hardware: ours.ratio, "other hardware": theirs.ratio}
        for (low, high), ratios in sorted(found.items()):
            if len(ratios) > 2:
                del ratios["other hardware"]
            yield Disagreement(self.series, self.points[low], self.points[high], ratios)

    def _lone_drops(self) -> Iterator[Link]:
        """Yield each comparison that finds less than two others do, while none agrees with it.

        One disturbed sitting must not end a regression. The others are repetitions, or the chains
        of other hardware. A lone rise does count, since some processors alone may have it.
        """
        metric, logs = self.series.metric, self._network.logs
        kinds = {link.hardware for links in self._links.values() for link in links}
        chains_on = functools.cache(self._chains_on)
        for (low, high), links in self._links.items():
            threshold = self.threshold(low, high)
            usable = [link for link in links if link.has_logarithm]
            for link in usable:
                # The fit is pulled towards the link, but not all the way if others contradict it.
                misfit = logs[high] - logs[low] - math.log(link.ratio)
                if len(usable) < 3 and misfit < math.log(threshold.ratio) / 4:
                    continue
                others = [LogRatio.of([each], metric) for each in usable if each is not link]
                chains = (
                    chains_on(h).between(low, high) for h in kinds - {e.hardware for e in links}
                )
                others += filter(None, chains)
                own = LogRatio.of([link], metric)
                if len(others) > 1 and all(
                    each.log > own.log and each.contradicts(own, threshold) for each in others
                ):
                    yield link

    def _counted(self, low: int, high: int, links: Sequence[Link] | None = None) -> Sequence[Link]:
        """Return the comparisons of two points, or those among `links`, that count."""
        links = self.links(low, high) if links is None else links
        links = [link for link in links if link not in self._outvoted] if self._outvoted else links
        if len(links) < 2 or not (usable := [link for link in links if link.has_logarithm]):
            return links[-1:]
        return agreeing(usable, self.series.metric, self.threshold(low, high))

    def _network_of(self, links: Mapping[Edge, Sequence[Link]]) -> Network:
        estimate = functools.partial(LogRatio.of, metric=self.series.metric)
        counted = ((edge, self._counted(*edge, own)) for edge, own in links.items())
        edges = {edge: estimate(own) for edge, own in counted if own and own[0].has_logarithm}
        return Network(len(self.points), edges)
