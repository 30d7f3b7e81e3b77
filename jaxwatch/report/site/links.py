"""Addresses within the site and upstream, and the words of a command that select one series."""

import re
import shlex
from urllib.parse import quote, urlencode

from jaxwatch.builds.revisions.upstream import GITHUB_URL
from jaxwatch.model import Comparison, Line, Revision, Series
from jaxwatch.store.timelines import Row, Timeline
from jaxwatch.workloads.suite import tags_of

ASV_PAGE = "asv.html"


def place_of(timeline: Timeline) -> dict[str, str]:
    first = timeline.results[0]
    place = {
        "line": timeline.line.value,
        "environment": first.environment,
        "arch": first.architecture,
    }
    return place if first.can_be_repeated else place | {"machine": first.machine}


def short_place(timeline: Timeline) -> dict[str, str]:
    """Return a timeline's place as commands print it, with the environment only where it counts."""
    place = place_of(timeline)
    if "machine" not in place:
        del place["environment"]
    return place | {"backend": timeline.backend}


def regression_page(timeline: Timeline, start: Comparison) -> str:
    query = place_of(timeline) | {"name": start.series.name, "in": start.head.label}
    return f"index.html#regression?{urlencode(query)}"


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
    return "-b " + (f'"{pattern}"' if _needs_double_quotes(series.name) else shlex.quote(pattern))


def quoted(name: str) -> str:
    """A series' name as one word of a shell."""
    return f'"{name}"' if _needs_double_quotes(name) else shlex.quote(name)


def _needs_double_quotes(name: str) -> bool:
    """Most names hold single quotes, for each of which shlex would write five characters."""
    return "'" in name and bool(re.fullmatch(r"[\w.,()' -]+", name))


def tier_setting(series: Series) -> str:
    """Empty for the default tier. A series' tag is any other tier that it is in."""
    return f"JAXWATCH_TIER={min(tiers)} " if (tiers := tags_of(series)) else ""
