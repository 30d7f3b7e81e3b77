"""Writes the site's page, its scripts, and the files of data for each timeline."""

import functools
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import jinja2

from jaxwatch.analysis.avoid import BAD_RATIO
from jaxwatch.analysis.conclusion import FELT
from jaxwatch.analysis.grouping import Relevance
from jaxwatch.builds.revisions.upstream import GITHUB_URL
from jaxwatch.files import short_digest
from jaxwatch.report.regressions.listing import Entry
from jaxwatch.report.site.about import About
from jaxwatch.report.site.data import cells, outline
from jaxwatch.report.site.findings import findings
from jaxwatch.report.site.hunts import hunt_data, hunted_pairs
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.left_out import LeftOut
from jaxwatch.report.site.links import ASV_PAGE, place_of
from jaxwatch.report.site.moves import OPPOSITES, moves_of
from jaxwatch.report.site.upgrades import Conclusions
from jaxwatch.store.timelines import Timeline

_HERE = Path(__file__).parent
_STATIC = _HERE / "static"
_ASV_SCRIPT = "asv-additions.js"
_STYLES = ("frame", "colours", "views", "heat", "chart")  # A later one overrides.
_compact = functools.partial(json.dumps, separators=(",", ":"))


def write_overview(
    site: Path,
    timelines: Sequence[Timeline],
    entries: Sequence[Entry],
    about: About,
    asv_needs_network: bool,
) -> None:
    folder = site / "overview"
    folder.mkdir()
    shutil.copyfile(_STATIC / _ASV_SCRIPT, folder / _ASV_SCRIPT)
    # One file of each kind, since requests are most of what the entrance waits for. They are plain
    # scripts, because a page that was opened from disk may not load modules.
    scripts = [path for path in _STATIC.glob("*.js") if path.name != _ASV_SCRIPT]
    scripts.sort(key=lambda path: (path.name == "app.js", path.name))  # That one starts the page.
    styles = [_STATIC / f"{name}.css" for name in _STYLES]
    listed = [
        {"place": place_of(timeline), "title": about.title_of(timeline.line)}
        | {"script": _write_timeline(folder, Layout(timeline, entries), about)}
        for timeline in timelines
    ]
    template = jinja2.Template((_HERE / "index.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        site={"timelines": listed, "library": about.library, "scans": about.scans}
        | {"github": GITHUB_URL, "badRatio": BAD_RATIO, "felt": FELT, "opposites": OPPOSITES}
        | {"relevance": {each.name: each for each in Relevance}, "setUp": about.set_up},
        asv_page=ASV_PAGE,
        asv_needs_network=asv_needs_network,
        script=_write(folder, "views", "js", _joined(scripts)),
        style=_write(folder, "views", "css", _joined(styles)),
    )
    (site / "index.html").write_text(page, "utf-8")


def _write_timeline(folder: Path, layout: Layout, about: About) -> str:
    """Write a timeline's scripts, and return the one for the entrance, which names the others."""
    left_out = LeftOut(layout, about)
    moves = Conclusions(layout, moves_of(layout, about), left_out)
    tables = [_script(folder, "upgrade", text) for text in moves.upgrade_tables()]
    conclusions = {"conclusions": moves.on_neighbours(), "benchmarkNames": left_out.names}
    del moves  # They are large, and what follows can reuse their memory.
    rows = (_compact(cells(layout, row)) for row in layout.rows)  # One at a time, to save memory.
    scripts = {"upgrades": tables, "cells": _script(folder, "cells", f"[{','.join(rows)}]")}
    data = outline(layout, about) | findings(layout, about) | conclusions | scripts
    data["hunts"] = [hunt_data(layout, pair) for pair in hunted_pairs(layout, about)]
    return _script(folder, "data", _compact(data))


def _script(folder: Path, prefix: str, data: str) -> str:
    """A script, because a page that was opened from disk may not fetch JSON."""
    return _write(folder, prefix, "js", f"receive({data});\n")


def _joined(paths: Sequence[Path]) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)


def _write(folder: Path, prefix: str, suffix: str, text: str) -> str:
    """Named by its content, so that no browser shows yesterday's from its cache."""
    name = f"{prefix}-{short_digest(text)}.{suffix}"
    (folder / name).write_text(text, "utf-8")
    return f"{folder.name}/{name}"
