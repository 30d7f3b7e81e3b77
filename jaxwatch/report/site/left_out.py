"""Writes what a move did not compare as the site's JSON: which benchmarks, why, and where else."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from jaxwatch.analysis.conclusion import WHY_NOT, NotCompared
from jaxwatch.model import Comparison, Line
from jaxwatch.report.regressions.coverage import NO_PAIRS
from jaxwatch.report.site.about import About
from jaxwatch.report.site.hunts import benchmark_name, hunted_pairs
from jaxwatch.report.site.kinds import FOUND
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.moves import Ends
from jaxwatch.workloads.suite import series_of, tags_of

Json = dict[str, Any]


class LeftOut:
    """Sums up gaps by their reason and tier. The pages know a benchmark by its place in `names`."""

    def __init__(self, layout: Layout, about: About) -> None:
        self._layout = layout
        series = [versions[0][1].series for versions in layout.versions.values()]
        series += (each for benchmark in about.benchmarks.values() for each in series_of(benchmark))
        subjects = {s.name: (min(tags_of(s), default=""), layout.benchmark_of(s)) for s in series}
        families = (each for pair in hunted_pairs(layout, about) for each in pair.families)
        subjects |= {name: (FOUND.name, name) for name in map(benchmark_name, families)}
        self.names = sorted({benchmark for _, benchmark in subjects.values()})
        numbers = {name: number for number, name in enumerate(self.names)}
        self._subjects = {what: (tier, numbers[name]) for what, (tier, name) in subjects.items()}

    def data(self, gaps: Sequence[NotCompared], ends: Ends, compared: Collection[str]) -> Json:
        """Return the gaps, those that matter first, and how many benchmarks have no answer."""
        groups: dict[tuple[str, str], set[int]] = defaultdict(set)
        firsts: dict[tuple[str, str], NotCompared] = {}  # Those that matter come first.
        missed = set()
        for gap in gaps:
            tier, benchmark = self._subjects[gap.what]
            key = _reason(gap.of) if gap.of else gap.why, tier
            groups[key].add(benchmark)
            firsts.setdefault(key, gap)
            if gap.matters:
                missed.add(self.names[benchmark])
        order = sorted(groups, key=lambda key: (not firsts[key].matters, -len(groups[key])))
        told = [
            {"why": key[0], "tier": key[1], "matters": firsts[key].matters}
            | {"benchmarks": sorted(groups[key])}
            | {"isPartial": any(self.names[each] in compared for each in groups[key])}
            | {"nearest": self._nearest(firsts[key].what, *ends) if firsts[key].matters else []}
            for key in order
        ]
        return {"notCompared": told, "missed": len(missed.difference(compared))}

    def _nearest(self, name: str, low: int, high: int) -> list[Ends]:
        """Return the nearest pairs of releases that have a series: within a move, and around it."""
        measured = self._measured.get(name, [])
        if self._layout.timeline.line is not Line.RELEASES or {low, high} <= set(measured):
            return []
        inside = measured[bisect.bisect_left(measured, low) : bisect.bisect_right(measured, high)]
        before, after = [at for at in measured if at <= low], [at for at in measured if at >= high]
        around = [*before[-1:], *inside, *after[:1]]
        pairs = [(own[0], own[-1]) for own in (inside, around) if own and own[0] < own[-1]]
        if not pairs and len(beside := before[-2:] or after[:2]) == 2:
            return [(beside[0], beside[1])]  # The move lies wholly outside what was measured.
        return list(dict.fromkeys(pairs))

    @functools.cached_property
    def _measured(self) -> dict[str, list[int]]:
        """By series, the positions at which any of its versions has a value."""
        layout = self._layout
        return {
            name: sorted({layout.at(build) for _, row in versions for build in row.levels.points})
            for name, versions in layout.versions.items()
        }


def _reason(attempt: Comparison) -> str:
    """Say why a comparison has no verdict, without its own figures, and for both directions."""
    if attempt.verdict in ("new", "now_skipped"):
        return "only one of the two gives it"
    lacks_pairs = attempt.verdict == "unconfirmed" and attempt.evidence == "none"
    return NO_PAIRS if lacks_pairs else WHY_NOT[attempt.verdict]
