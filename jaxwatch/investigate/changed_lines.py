"""The lines in which two commits of a library differ, where a new cost is most likely to be."""

import re
from collections import defaultdict

from jaxwatch.analysis.hlo_places import ChangedLines
from jaxwatch.builds.revisions.history import History
from jaxwatch.model import Build, Line

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def changed_lines(history: History, base: Build, head: Build) -> tuple[ChangedLines, ChangedLines]:
    """Return them as the base numbers them, and as the head does."""
    old: dict[str, list[tuple[range, range]]] = defaultdict(list)
    new: dict[str, list[tuple[range, range]]] = defaultdict(list)
    if base.revision.line is head.revision.line is Line.PROJECT:
        options = ("--unified=0", "--no-prefix", "--no-renames", "--no-ext-diff", "--no-color")
        diff = ("-c", "core.quotePath=false", "diff", *options, base.commit, head.commit)
        path = ""
        for line in history.project.run(*diff, "--", "*.py").decode(errors="replace").split("\n"):
            if line.startswith("+++ "):
                path = line[4:].rstrip("\t")
            elif hunk := _HUNK.match(line):
                before, after = _lines(*hunk.group(1, 2)), _lines(*hunk.group(3, 4))
                old[path].append((before, after))
                new[path].append((after, after))
    return old, new


def _lines(first: str, count: str | None) -> range:
    """Where a side has none, git names the line before."""
    start = int(first) + (count == "0")
    return range(start, start + int(count or 1))
