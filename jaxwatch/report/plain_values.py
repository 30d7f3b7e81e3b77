"""The lines that a run prints as it takes each plain value."""

import logging
import math

from jaxwatch.model import Series
from jaxwatch.report.numbers import format_value
from jaxwatch.track.plain_values import PlainValue

log = logging.getLogger(__name__)


def show_value(series: Series, value: PlainValue) -> None:
    """Log one series' median with half the width between its quartiles, or why it has none."""
    cell = value.as_cell()
    if value.failure or math.isnan(cell["result"]):
        words = "failed" if value.failure else "skipped"
    else:
        words = format_value(cell["result"], series.unit)
    if spread := cell.get("stats_q_75", 0) - cell.get("stats_q_25", 0):
        words += f" ± {format_value(spread / 2, series.unit)}"
    log.info("%s: %s", series.name, words)
