"""Edits to the published copy of asv's own pages. asv is pinned, so each text is there."""

from pathlib import Path

from jaxwatch.report.site.links import ASV_PAGE

# asv puts these into its pages as HTML: the file, the code before the value, and the value.
_SHOWN_AS_TEXT = [
    ("asv_ui.js", "+ ", "heading"),
    ("graphdisplay.js", "' + ", "parts[j]"),
    ("graphdisplay.js", "#' + ", "bm_name"),
    ("graphdisplay.js", "\">' + ", "name"),
    ("graphdisplay.js", "title: ", "bm.code"),
    ("graphdisplay.js", "title: ", "contents"),
    ("graphdisplay.js", "details.push(", "key + ': ' + val"),
    ("summarygrid.js", "#' + ", "bm.name"),
    ("summarygrid.js", "summarygrid-' + ", "bm.name"),
    ("summarygrid.js", "\">' + ", "display_name"),
    ("summarygrid.js", "title: ", "bm.name"),
    ("summarygrid.js", "title: ", "bm.code"),
    ("summarygrid.js", "<h1>' + ", "group"),
]

_GRID_LINK = '<li id="nav-li-" '
_SIDE_BAR = 'overflow-y: scroll">\n        '  # Only the graph's side bar has content in the file.
_PLAIN_VALUES = """<p class="panel-body small">These are each machine's plain values, taken at
different times. Noise can look like a change.
<a href="index.html">The overview</a> has the verdicts.</p>"""
# asv's list and its regressions would judge plain values, and contradict ours. They lead to ours.
_LEADS_TO = {"summarylist": "search", "regressions": "changes"}

_EDITS = [
    *((file, code + value, f"{code}asText({value})") for file, code, value in _SHOWN_AS_TEXT),
    # A release goes by its number. Its hash was made here, and means nothing to a reader.
    ("asv.js", "= get_commit_hash;", "= orRelease(get_commit_hash);"),
    ("asv.js", "= get_revision;", "= orTagged(get_revision);"),
    ("graphdisplay.js", "[a-z0-9]+", "[a-z0-9.]+"),
    # Upright, dozens of release numbers fit side by side.
    ("graphdisplay.js", "top: -2ex;", "top: -4em; writing-mode: vertical-rl; margin-left: -1.5ex;"),
    ("index.html", "</title>", '</title>\n    <script src="overview/asv-additions.js"></script>'),
    ("index.html", _GRID_LINK, f'<li><a href="index.html">Overview</a></li>{_GRID_LINK}'),
    ("index.html", ">Benchmark grid<", ">Plain values<"),
    ("index.html", _SIDE_BAR, _SIDE_BAR + _PLAIN_VALUES),
    ("error.html", "</body>", '<a href="index.html">The overview</a> needs no network.</body>'),
]


def adapt(site: Path) -> None:
    """Makes the edits, and moves asv's front page aside to make room for the overview."""
    for name, old, new in _EDITS:
        text = (site / name).read_text("utf-8")
        assert old in text, f"asv's {name} no longer holds {old!r}"
        (site / name).write_text(text.replace(old, new), "utf-8")
    for page, view in _LEADS_TO.items():
        script = (
            f'$(() => $.asv.register_page("{page}", () => location.replace("index.html#{view}")));'
        )
        (site / f"{page}.js").write_text(script, "utf-8")
    (site / "index.html").rename(site / ASV_PAGE)
