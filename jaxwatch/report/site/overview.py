"""Writes the site's page, its scripts, and the files of data for each timeline."""

import functools
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import jinja2

from jaxwatch.analysis.avoid import BAD_RATIO
from jaxwatch.builds.upstream import GITHUB_URL
from jaxwatch.files import short_digest
from jaxwatch.report.site.about import About
from jaxwatch.report.site.data import cells, outline
from jaxwatch.report.site.findings import findings
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.links import ASV_PAGE, place_of
from jaxwatch.report.site.upgrades import upgrade_tables
from jaxwatch.store.timelines import Timeline

_HERE = Path(__file__).parent
_compact = functools.partial(json.dumps, separators=(",", ":"))


def write_overview(
    site: Path, timelines: Sequence[Timeline], about: About, asv_needs_network: bool
) -> None:
    folder = site / "overview"
    folder.mkdir()
    static = sorted((_HERE / "static").iterdir())
    for path in static:
        shutil.copyfile(path, folder / path.name)
    listed = [
        {"place": place_of(timeline), "title": about.title_of(timeline.line)}
        | {"script": _write_timeline(folder, Layout(timeline), about)}
        for timeline in timelines
    ]
    template = jinja2.Template((_HERE / "index.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        site={"timelines": listed, "library": about.library, "scans": about.scans}
        | {"github": GITHUB_URL, "badRatio": BAD_RATIO},
        asv_page=ASV_PAGE,
        asv_needs_network=asv_needs_network,
        edition=short_digest([path.read_bytes() for path in static]),
    )
    (site / "index.html").write_text(page, "utf-8")


def _write_timeline(folder: Path, layout: Layout, about: About) -> str:
    """Returns the one script that the entrance needs, which names the others."""
    tables = [_script(folder, "upgrade", text) for text in upgrade_tables(layout)]
    rows = (_compact(cells(layout, row)) for row in layout.rows)  # One at a time, to save memory.
    scripts = {"upgrades": tables, "cells": _script(folder, "cells", f"[{','.join(rows)}]")}
    data = outline(layout, about) | findings(layout, about) | scripts
    return _script(folder, "data", _compact(data))


def _script(folder: Path, prefix: str, data: str) -> str:
    """A script, because a page that was opened from disk may not fetch JSON."""
    # Named by its content, so that no browser shows yesterday's numbers from its cache.
    name = f"{prefix}-{short_digest(data)}.js"
    (folder / name).write_text(f"receive({data});\n", "utf-8")
    return f"{folder.name}/{name}"
