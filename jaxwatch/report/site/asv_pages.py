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
    ("summarylist.js", "details.push(", "key + ': ' + val"),
]

_EDITS = [
    *((file, code + value, f"{code}asText({value})") for file, code, value in _SHOWN_AS_TEXT),
    # A release goes by its number. Its hash was made here, and means nothing to a reader.
    ("asv.js", "= get_commit_hash;", "= orRelease(get_commit_hash);"),
    ("asv.js", "= get_revision;", "= orTagged(get_revision);"),
    ("graphdisplay.js", "[a-z0-9]+", "[a-z0-9.]+"),
    # Upright, dozens of release numbers fit side by side.
    ("graphdisplay.js", "top: -2ex;", "top: -4em; writing-mode: vertical-rl; margin-left: -1.5ex;"),
    # The list shows single values, which have no error to print.
    ("summarylist.js", "if (err == err)", "if (false)"),
    # Ratios and verdicts are the record's, and asv's pages work out none of their own.
    ("summarylist.js", "100 * (row.last_value / row.prev_value - 1)", "100 * (row.ratio - 1)"),
    ("summarylist.js", "text.replace('-', '\\u2212')", "row.words"),
    ("summarylist.js", "if (change > 5)", "if (row.verdict == 'regression')"),
    ("summarylist.js", "if (change < -5)", "if (row.verdict == 'improvement')"),
    ("summarylist.js", ">Recent change<", ">Open regression, or else last step<"),
    ("regressions.js", "factor.toFixed(2) + 'x'", "item[7]"),
    ("regressions.js", "parseFloat(a.replace(/x/, ''))", "factorIn(a)"),
    ("regressions.js", "parseFloat(b.replace(/x/, ''))", "factorIn(b)"),
    ("regressions.js", ">Factor<", ">Factor left<"),
    ("regressions.js", ">Best<", ">Before<"),
    ("regressions.js", ">Best after<", ">Current<"),
    ("regressions.js", "main_div.append(feed_div);", "main_div.append(feed_div, openOnlyNote());"),
    ("index.html", "</title>", '</title>\n    <script src="overview/asv-additions.js"></script>'),
    (
        "index.html",
        '<li id="nav-li-" ',
        '<li><a href="index.html">Overview</a></li><li id="nav-li-" ',
    ),
    ("error.html", "</body>", '<a href="index.html">The overview</a> needs no network.</body>'),
]


def adapt(site: Path) -> None:
    """Makes the edits, and moves asv's front page aside to make room for the overview."""
    for name, old, new in _EDITS:
        text = (site / name).read_text("utf-8")
        assert old in text, f"asv's {name} no longer holds {old!r}"
        (site / name).write_text(text.replace(old, new), "utf-8")
    (site / "index.html").rename(site / ASV_PAGE)
