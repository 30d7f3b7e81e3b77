"""Splits a range into stretches over which neither the measured code nor the jaxlib changes."""

import bisect
import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from packaging.version import Version

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.git import Git
from jaxwatch.builds.releases import pairing
from jaxwatch.builds.releases.catalog import OLDEST_DATE
from jaxwatch.builds.revisions.history import History, UnknownRevision
from jaxwatch.errors import BrokenRevision
from jaxwatch.model import Line, Revision

_SWITCHED_WITHIN = timedelta(days=21)  # Of a jaxlib's upload.


@dataclass(frozen=True)
class Stretch:
    """Neighbouring revisions with the same code and the same jaxlib."""

    revisions: Sequence[Revision]  # The first made the change, and stands for them all.
    jaxlib: str | None  # None where none fits. Each release counts as having its own.


def oldest_first(history: History, spec: str) -> list[Revision]:
    """Return the revisions of `A..B` with A, since only A can show a change just after it."""
    revisions = history.resolve_range(spec)[::-1]
    with contextlib.suppress(UnknownRevision):  # The range starts at the first commit.
        start = history.resolve(f"{revisions[0].commit}^")
        if start.line is not Line.UPSTREAM or history.time(start) >= OLDEST_DATE.timestamp():
            revisions.insert(0, start)
    if revisions[0].release:
        revisions.sort(key=lambda revision: Version(revision.label))
    return revisions


def stretches_of(builds: Builds, revisions: Sequence[Revision]) -> list[Stretch]:
    """Group the neighbours that measure alike. It asks git a handful of times, however many."""
    history, line = builds.history, revisions[0].line
    if line is Line.RELEASES:
        return [Stretch([revision], revision.label) for revision in revisions]
    git, commits = history.git(line), [revision.commit for revision in revisions]
    folder = git.prefix() + builds.paths_of(line)[0]
    trees = git.object_ids([f"{commit}:{folder}" for commit in commits])
    jaxlibs: Sequence[str | None] = ["pinned"] * len(commits)
    if line is Line.UPSTREAM:
        dated = git.times_and_subjects(commits)
        fork = history.fork_point(revisions[-1])
        latest = math.inf if fork == revisions[-1] else history.time(fork)
        jaxlibs = _jaxlibs(history, trees, [min(dated[commit][0], latest) for commit in commits])
    rows = zip(trees, jaxlibs, revisions, strict=True)
    return [
        Stretch([revision for *_, revision in group], jaxlib)
        for (_, jaxlib), group in itertools.groupby(rows, key=lambda row: row[:2])
    ]


def around_the_switch(builds: Builds, older: str, newer: str) -> list[Revision]:
    """Return main's last commit on one jaxlib and its first on the next, if main is at hand."""
    history = builds.history
    upload = next((j.date for j in history.catalog.jaxlibs if str(j.version) == newer), None)
    if not (upload and (tip := history.upstream.main_if_at_hand())):
        return []
    since, until = ((upload + sign * _SWITCHED_WITHIN).isoformat() for sign in (-1, 1))
    span = ("--reverse", f"--since={since}", f"--until={until}", tip)
    commits = history.git(Line.UPSTREAM).first_parent_commits(*span)
    stretches = (
        stretches_of(builds, [Revision(Line.UPSTREAM, c) for c in commits]) if commits else []
    )
    # It can go back and forth, as when a release is yanked.
    switches = [p for p in itertools.pairwise(stretches) if [s.jaxlib for s in p] == [older, newer]]
    return [each.revisions[0] for each in switches[-1]] if switches else []


def _jaxlibs(history: History, trees: Sequence[str | None], times: list[float]) -> list[str | None]:
    bounds = _bounds_by_tree(history.git(Line.UPSTREAM), set(filter(None, trees)))
    catalog = history.catalog
    newest = max(jaxlib.version for jaxlib in catalog.jaxlibs)
    if any(each.version > newest for each in set(bounds.values())):
        catalog.refresh()
    uploads = [0.0, *sorted(jaxlib.date.timestamp() for jaxlib in catalog.jaxlibs)]

    @functools.cache  # The choice changes only with the bounds, or at an upload.
    def choose(allowed: pairing.Bounds, last_upload: float) -> str | None:
        time = datetime.fromtimestamp(last_upload, UTC)
        try:
            return str(pairing.choose_jaxlib(catalog.jaxlibs, allowed, time).version)
        except BrokenRevision:
            return None

    return [
        choose(bounds[tree], uploads[bisect.bisect(uploads, time) - 1]) if tree in bounds else None
        for tree, time in zip(trees, times, strict=True)
    ]


def _bounds_by_tree(git: Git, trees: set[str]) -> dict[str, pairing.Bounds]:
    found: dict[str, pairing.Bounds] = {}
    for name in pairing.VERSION_FILES:
        left = list(trees - found.keys())
        blobs = git.object_ids([f"{tree}:{name}" for tree in left])
        stated = {blob: _stated(name, text) for blob, text in git.blobs(set(filter(None, blobs)))}
        for tree, blob in zip(left, blobs, strict=True):
            if blob and (bounds := stated[blob]):
                found[tree] = bounds
    return found


def _stated(name: str, text: bytes) -> pairing.Bounds | None:
    try:
        return pairing.read_bounds({name: text})
    except BrokenRevision:
        return None
