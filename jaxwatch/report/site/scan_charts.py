"""Which rows each chart of "Which scan" draws. A suite without them gets none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jaxwatch.store.timelines import Row


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    module: str
    x: str  # The parameter along the x axis.
    metrics: tuple[str, ...]  # Each gets a panel of its own.
    is_log: bool = False  # On both axes, so that a curve's slope is its order of growth.


CHARTS = (
    Chart(
        "What unroll buys and costs",
        "Horner's rule as a scan. The first call is paid once, and the warm call every time.",
        "polyval",
        "unroll",
        ("run_time", "first_call_time"),
    ),
    Chart(
        "The size of a fully unrolled scan",
        "Discounted returns by each implementation, before XLA and after it.",
        "unrolled_returns",
        "steps",
        ("stablehlo_chars", "hlo_chars"),
    ),
    Chart(
        "Run time and memory of a scan's gradient",
        "'indexed' keeps its outputs in the carry, and 'lax' stacks them. "
        "Memory is that of 'indexed'. A curve that is twice as steep as 'lax' is quadratic.",
        "naive_scan_grad",
        "n",
        ("run_time", "peak_rss_bytes", "rss_at_backward_bytes"),
        is_log=True,
    ),
    Chart(
        "What checkpoints buy and cost",
        "The gradient of a recurrent network.",
        "checkpointed_grad",
        "steps",
        ("run_time", "temp_bytes"),
    ),
    Chart(
        "A linear recurrence",
        "By each method of linear_scan.",
        "linear_recurrence",
        "n",
        ("run_time",),
    ),
)


def scan_charts(rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    for chart in CHARTS:
        if curves := _curves(chart, rows):
            words = {"title": chart.title, "caption": chart.caption}
            yield words | {"x": chart.x, "isLog": chart.is_log, "curves": curves}


def _curves(chart: Chart, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """A chart's curves, from all classes of its module, and so from both tiers."""
    points: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for index, row in enumerate(rows):
        params = row.params()
        x = params.pop(chart.x, "")
        if (
            row.series.benchmark.startswith(f"{chart.module}.")
            and row.series.metric.name in chart.metrics
            and x.isdigit()
        ):
            variant = ", ".join(value.strip("'") for value in params.values())
            points[row.series.metric.name, variant].append((int(x), index))
    in_order = sorted(points.items(), key=lambda item: chart.metrics.index(item[0][0]))
    return [
        {"metric": metric, "label": variant, "points": sorted(found)}
        for (metric, variant), found in in_order
    ]
