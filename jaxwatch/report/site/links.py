"""Addresses within the site and upstream, and the words of a command that select one series."""

import re
import shlex
from urllib.parse import quote, urlencode

from jaxwatch.analysis.timeline import Column, Row, Timeline
from jaxwatch.builds.revisions import Line
from jaxwatch.builds.upstream import GITHUB_URL

ASV_PAGE = "asv.html"


def place_of(timeline: Timeline) -> dict[str, str]:
    return {"line": timeline.line, "machine": timeline.machine, "environment": timeline.environment}


def series_page(timeline: Timeline, row: Row) -> str:
    query = place_of(timeline) | {"name": row.name, "version": row.version}
    return f"index.html#series?{urlencode(query)}"


def asv_graph(timeline: Timeline, row: Row) -> str | None:
    """asv draws today's versions only."""
    if row.age:
        return None
    query = {"branch": timeline.line, "machine": timeline.machine}
    query |= {"environment": timeline.environment} | {f"p-{k}": v for k, v in row.params}
    return f"{ASV_PAGE}#{quote(row.benchmark)}?{urlencode(query)}"


def upstream_name(timeline: Timeline, column: Column) -> str | None:
    """What GitHub calls the revision. This repository's own commits are not there."""
    return {Line.RELEASES.value: column.name, Line.UPSTREAM.value: column.commit}.get(timeline.line)


def upstream_url(name: str) -> str:
    return f"{GITHUB_URL}/{'releases/tag' if name.startswith('jax-v') else 'commit'}/{name}"


def bench_option(row: Row) -> str:
    pattern = "^" + re.escape(row.name).replace("\\ ", " ") + "$"
    # Most names hold single quotes, which shlex would spell as '"'"'.
    is_plain = "'" in row.name and re.fullmatch(r"[\w.,()' -]+", row.name)
    return "-b " + (f'"{pattern}"' if is_plain else shlex.quote(pattern))


def tier_setting(row: Row) -> str:
    return "JAXWATCH_TIER=full " if row.benchmark.rpartition(".")[0].endswith("Full") else ""
