"""Shows a command's progress in a terminal as one bar, in place of the log's many lines."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.investigate import progress


@contextlib.contextmanager
def showing_progress(estimate: progress.Estimate) -> Iterator[None]:
    """The bar has the latest step and the time that is left. Warnings are printed above it."""
    with progress.estimating(estimate), contextlib.ExitStack() as stack:
        if sys.stderr.isatty():
            end_line()
            bar, ours = _Bar(estimate), logging.getLogger("jaxwatch")
            console = Console(stderr=True)
            stack.enter_context(Live(get_renderable=bar.row, console=console, transient=True))
            for handler in ours.handlers:
                handler.addFilter(bar)
                stack.callback(handler.removeFilter, bar)
        yield


class _Bar(logging.Filter):
    def __init__(self, estimate: progress.Estimate) -> None:
        super().__init__()
        self._estimate, self._step = estimate, "Starting"

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno == logging.INFO:
            self._step = record.getMessage().partition(". About ")[0]
        else:
            print(record.getMessage(), file=sys.stderr)
        return False

    def row(self) -> Table:
        spent, left = time.monotonic() - self._estimate.start, self._estimate.seconds_left()
        bar = ProgressBar(None if left is None else spent + left, spent, width=24)
        ending = "" if left is None else f", about {progress.in_words(left)} left"
        step = Text(self._step, overflow="ellipsis", no_wrap=True)
        (row := Table.grid(padding=(0, 1))).add_row(bar, f"{spent:.0f} s{ending}", step)
        return row
