"""Writes asv's feed, from the same regressions that the site shows."""

import html
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv import feed

from jaxwatch.report.numbers import format_ratio
from jaxwatch.report.regressions.listing import Entry, by_revision
from jaxwatch.report.site.links import regression_page


def write_feed(site: Path, entries: Sequence[Entry], project_name: str) -> None:
    items = [_news(entry) for entry in by_revision(entries) if entry[0].is_news]
    feed.write_atom(
        str(site / "regressions.xml"),
        sorted(items, key=lambda item: item.updated, reverse=True),
        title=f"{project_name} performance regressions",
        author="jaxwatch",
        address=f"{project_name}.asv",
    )


def _news(entry: Entry) -> Any:
    worst = entry[0]
    start, commits = worst.start, worst.timeline.commits
    good, bad = (
        datetime.fromtimestamp(commits[b.commit][0], UTC) for b in (start.base, start.head)
    )
    return feed.FeedEntry(
        title=f"{format_ratio(start.ratio)} {worst.when('in')}: {start.series.name}",
        updated=bad,
        link=regression_page(worst.timeline, start),
        content=html.escape(
            f"{len(entry)} series got worse since {start.base.label}. Cause: {start.cause.name}. "
            f"Now: {worst.state}."
        ),
        id_context=list(worst.identity),
        id_date=good if worst.regression.shape == "creep" else bad,  # The end of creep moves on.
    )
