"""What the scheduled run has to measure."""

import itertools

from jaxwatch.model import Line, Revision
from jaxwatch.project import Project
from jaxwatch.track import machines
from jaxwatch.track.neighbours import shared_results

FIRST_REVISIONS = 3  # What a line without a record starts with.
MOST_COMMITS = 20  # Of the project's own, in one run. A step across a gap is still seen.


def on_line(project: Project, line: Line) -> list[Revision]:
    """Return a line's revisions after the last one in the record, oldest first."""
    results = shared_results(project, machines.hardware()["arch"])
    recorded = {each.commit for each in results if each.packages}
    revisions = project.history.line_revisions(line)
    new = list(itertools.takewhile(lambda each: each.commit not in recorded, revisions))
    return (new if len(new) < len(revisions) else new[:FIRST_REVISIONS])[::-1]


def for_today(project: Project) -> list[Revision]:
    """Return what is new on each of the project's lines. Of JAX's main, that is only the tip."""
    branches = project.config.branches
    project.history.catalog.refresh()
    found = on_line(project, Line.RELEASES)
    if Line.PROJECT.value in branches:
        found += on_line(project, Line.PROJECT)[-MOST_COMMITS:]
    if Line.UPSTREAM.value in branches:
        found.append(project.history.resolve(Line.UPSTREAM.value))
    return found
