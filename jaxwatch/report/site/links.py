"""Addresses within the site and upstream, and the words of a command that select one series."""

import re
import shlex
from urllib.parse import quote, urlencode

from jaxwatch.builds.upstream import GITHUB_URL
from jaxwatch.model import Line, Revision, Series
from jaxwatch.store.timelines import Row, Timeline
from jaxwatch.workloads.suite import FULL_TIER, tags_of

ASV_PAGE = "asv.html"


def place_of(timeline: Timeline) -> dict[str, str]:
    first = timeline.results[0]
    place = {
        "line": timeline.line.value,
        "environment": first.environment,
        "arch": first.architecture,
    }
    return place if first.can_be_repeated else place | {"machine": first.machine}


def series_page(timeline: Timeline, row: Row) -> str:
    query = place_of(timeline) | {"name": row.series.name, "version": row.series.version}
    return f"index.html#series?{urlencode(query)}"


def asv_graph(timeline: Timeline, row: Row) -> str | None:
    """The address of a row in asv's own pages, which draw today's versions only."""
    if row.age:
        return None
    query = {"branch": timeline.line.value, "machine": row.levels.scale or timeline.machine}
    query |= {"environment": timeline.environment} | {f"p-{k}": v for k, v in row.params().items()}
    return f"{ASV_PAGE}#{quote(row.series.benchmark)}?{urlencode(query)}"


def upstream_name(revision: Revision) -> str | None:
    """What GitHub calls the revision. This repository's own commits are not there."""
    return {Line.RELEASES: revision.name, Line.UPSTREAM: revision.commit}.get(revision.line)


def upstream_url(name: str) -> str:
    return f"{GITHUB_URL}/{'releases/tag' if name.startswith('jax-v') else 'commit'}/{name}"


def bench_option(series: Series) -> str:
    pattern = "^" + re.escape(series.name).replace("\\ ", " ") + "$"
    # Most names hold single quotes, which shlex would spell as '"'"'.
    is_plain = "'" in series.name and re.fullmatch(r"[\w.,()' -]+", series.name)
    return "-b " + (f'"{pattern}"' if is_plain else shlex.quote(pattern))


def tier_setting(series: Series) -> str:
    return "JAXWATCH_TIER=full " if FULL_TIER in tags_of(series) else ""
