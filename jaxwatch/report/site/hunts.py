"""What hunts among generated programs found between a timeline's releases, for the site."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jaxwatch.analysis.grouping import Relevance, place_in_list
from jaxwatch.metrics import metric_named, ratio_of
from jaxwatch.model import Comparison, Line, Series
from jaxwatch.report.site.about import About
from jaxwatch.report.site.layout import Layout
from jaxwatch.store.hunts import Estimate, Family, HuntLine

Json = dict[str, Any]


@dataclass(frozen=True)
class Hunted:
    """All hunts from one release to another, which are given by their positions."""

    base: int
    head: int
    largest: HuntLine  # Its shares are the surest.
    families: Sequence[Family]  # Of every seed.


def hunted_pairs(layout: Layout, about: About) -> list[Hunted]:
    """Return the hunts that ran on a timeline's back end and architecture, between its releases."""
    timeline, position = layout.timeline, {label: at for at, label in enumerate(layout.labels)}
    if timeline.line is not Line.RELEASES:
        return []
    by_ends = defaultdict(list)
    for hunt in about.hunts.get(timeline.results[0].architecture, ()):
        ends = position.get(hunt.base), position.get(hunt.head)
        if hunt.backend == timeline.backend and None not in ends and ends[0] != ends[1]:
            by_ends[position[hunt.base], position[hunt.head]].append(hunt)
    found = []
    for (base, head), hunts in by_ends.items():
        hunts.sort(key=lambda hunt: (hunt.programs, hunt.taken_at), reverse=True)
        families = {each.name: each for hunt in hunts for each in hunt.families}
        found.append(Hunted(base, head, hunts[0], list(families.values())))
    return found


def suspects(layout: Layout, hunted: Sequence[Hunted]) -> Iterator[tuple[str, int, int]]:
    """Yield each family's benchmark, with the two positions between which it got worse."""
    position = {label: at for at, label in enumerate(layout.labels)}
    for pair in hunted:
        for family in pair.families:
            low = position.get(family.last_good or "", pair.base)
            high = position.get(family.first_bad or "", pair.head)
            yield benchmark_name(family), min(low, high), max(low, high)


def benchmark_name(family: Family) -> str:
    return f"found.{family.name}"


def hunt_data(layout: Layout, pair: Hunted) -> Json:
    """Return a pair's shares, and its families in order of harm."""
    shares = [
        {"title": metric_named(metric).title, "compared": each.compared}
        | {key: _estimate(getattr(each, key)) for key in ("worse", "better", "typical")}
        for metric, each in pair.largest.shares.items()
        if each.compared
    ]
    places = {each.name: _place_of(layout, pair, each) for each in pair.families}
    in_order = sorted(pair.families, key=lambda each: places[each.name], reverse=True)
    families = [
        {"benchmark": benchmark_name(each), "title": metric_named(each.metric).title}
        | {"sentence": each.sentence, "verdict": each.verdict, "ratio": each.ratio}
        | {"firstBad": each.first_bad, "cause": each.cause.name}
        | {"relevance": int(places[each.name][0])}
        for each in in_order
    ]
    ends = {"from": pair.base, "to": pair.head}
    return ends | {"programs": pair.largest.programs, "shares": shares, "families": families}


def _place_of(layout: Layout, pair: Hunted, family: Family) -> tuple[Relevance, float]:
    """Rank a family as every other list would rank its change."""
    metric, builds = metric_named(family.metric), layout.timeline.builds
    series = Series(family.name, benchmark_name(family), metric, metric.unit)
    before, after = family.values or (None, None)
    ratio = family.ratio or (ratio_of(*family.values) if family.values else None)
    ends = builds[pair.base], builds[pair.head]
    return place_in_list(Comparison(series, *ends, family.verdict, before, after, ratio))


def _estimate(found: Estimate) -> list[float]:
    return [found.value, *found.interval]
