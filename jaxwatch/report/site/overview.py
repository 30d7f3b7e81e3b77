"""Writes the overview's page, its scripts, and one file of data for each timeline."""

import functools
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import jinja2

from jaxwatch.files import short_digest
from jaxwatch.report.site.data import timeline_data
from jaxwatch.report.site.links import ASV_PAGE, place_of
from jaxwatch.report.site.upgrades import upgrade_tables
from jaxwatch.store.timelines import Timeline

_HERE = Path(__file__).parent
_compact = functools.partial(json.dumps, separators=(",", ":"))


def write_overview(site: Path, timelines: Sequence[Timeline], asv_needs_network: bool) -> None:
    folder = site / "overview"
    folder.mkdir()
    static = sorted((_HERE / "static").iterdir())
    for path in static:
        shutil.copyfile(path, folder / path.name)
    listed = []
    for timeline in timelines:
        tables = [_script(folder, "upgrade", "receive", text) for text in upgrade_tables(timeline)]
        data = timeline_data(timeline) | {"upgrades": tables}
        rows = ",".join(map(_compact, data.pop("rows")))  # One at a time, to save memory.
        text = f'{{"rows":[{rows}],{_compact(data)[1:]}'
        script = _script(folder, "data", "receiveTimeline", text)
        listed.append({"place": place_of(timeline), "script": script})
    template = jinja2.Template((_HERE / "index.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        site={"timelines": listed, "asvPage": ASV_PAGE, "asvNeedsNetwork": asv_needs_network},
        edition=short_digest([path.read_bytes() for path in static]),
    )
    (site / "index.html").write_text(page, "utf-8")


def _script(folder: Path, prefix: str, function: str, data: str) -> str:
    """A script, because a page that was opened from disk may not fetch JSON."""
    # Named by its content, so that no browser shows yesterday's numbers from its cache.
    name = f"{prefix}-{short_digest(data)}.js"
    (folder / name).write_text(f"{function}({data});\n", "utf-8")
    return f"{folder.name}/{name}"
