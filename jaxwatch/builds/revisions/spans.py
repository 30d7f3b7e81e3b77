"""Lists the revisions that lie between two others, for a search to go through."""

import bisect
from datetime import timedelta

from packaging.version import Version

from jaxwatch.builds.releases import pairing
from jaxwatch.builds.revisions import nightlies
from jaxwatch.builds.revisions.history import History
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.model import Line, Revision

# A release is branched off main some days before main's version number moves on.
_BRANCHED_WITHIN = timedelta(days=21)


def between(history: History, first: Revision, last: Revision) -> list[Revision]:
    """Return the releases from one revision to another by version, or the project's own commits.

    Both ends are included. Raises where they are named in the wrong order.
    """
    if first.line is last.line is Line.UPSTREAM:
        is_reversed = (
            history.git(Line.UPSTREAM).merge_base(first.commit, last.commit) == last.commit
        )
        inner = []
    elif first.line is Line.PROJECT:
        if not (shared := history.project.merge_base(first.commit, last.commit)):
            raise JaxwatchError(
                f"The commits from {first.label} to {last.label} are not here. In a shallow "
                "checkout, get them with: git fetch --unshallow"
            )
        is_reversed = shared == last.commit
        commits = history.project.first_parent_commits(f"{first.commit}..{last.commit}")
        inner = [Revision(Line.PROJECT, commit) for commit in commits[:0:-1]]
    else:
        low, high = _version_of(history, first), _version_of(history, last)
        # An environment is not the release of its version, which may so be tried too.
        own = {_version_of(history, end) for end in (first, last) if end.kind == "environment"}
        are_unordered = low == high and (first.outside or last.outside) and first != last
        is_reversed = low >= high and not are_unordered
        known = history.release_line.commits
        versions = sorted(v for v in known if low < v < high or (v in own and low < high))
        inner = [history.resolve(f"jax-v{version}") for version in versions]
    if is_reversed:
        raise JaxwatchError(
            f"{first.label} is not older than {last.label}. Name the older revision first: "
            "a fix is found just like a regression."
        )
    return [first, *inner, last]


def commits_between(
    history: History, first: Revision, last: Revision, from_earlier: bool = False
) -> list[Revision]:
    """Return two revisions with the upstream commits that change jax/ between, oldest first.

    A release is placed by main's version number, which needs no tag. `from_earlier` adds the
    weeks in which it may have been branched off.
    """
    tip = history.resolve(Line.UPSTREAM.value) if last.release else last
    git = history.git(Line.UPSTREAM)
    line = [Revision(Line.UPSTREAM, c) for c in git.first_parent_commits("--reverse", tip.commit)]

    def count_up_to(release: Revision) -> int:
        wanted = _version_of(history, release)
        return bisect.bisect(line, wanted, key=lambda commit: _version_of(history, commit))

    if last.release:
        line = line[: count_up_to(last)]
    start = first
    if first.release and line:
        index = max(0, count_up_to(first) - 1)
        if from_earlier:
            earliest = history.time(first) - _BRANCHED_WITHIN.total_seconds()
            index = min(index, bisect.bisect(line, earliest, key=history.time))
        start = line[index]
    if not line:
        return [first, last]
    changing = git.text(
        *("rev-list", "--first-parent", "--reverse", f"{start.commit}..{line[-1].commit}"),
        *("--", "jax"),
    )
    inner = [Revision(Line.UPSTREAM, commit) for commit in changing.split()]
    return list(dict.fromkeys([first, start, *inner, last]))


def nightlies_between(history: History, first: Revision, last: Revision) -> list[Revision]:
    """Return two revisions with the nightlies between them, oldest first.

    A nightly's version is that of the release to come.
    """
    low, high = _version_of(history, first), _version_of(history, last)
    inner = [each for each in nightlies.oldest_first() if low < _version_of(history, each) < high]
    return [first, *inner, last]


def merged_branch(history: History, base: Revision, head: Revision) -> list[Revision]:
    """Return a merged branch from its fork on, if its merge is all that changes base to head."""
    if base.line is not head.line or base.kind != "commit":
        return []
    git, code = history.git(base.line), "jax" if base.line is Line.UPSTREAM else "./"
    trunk, *merged = git.parents(head.commit) or [""]
    if not merged or len(set(git.object_ids([f"{trunk}:{code}", f"{base.commit}:{code}"]))) > 1:
        return []
    span = ("rev-list", "--first-parent", "--reverse", f"{trunk}..{merged[0]}")
    changing = git.text(*span, "--", code).split()
    start = git.parents(changing[0])[:1] if changing else []
    return [Revision(base.line, commit) for commit in start and [*start, *changing]]


def _version_of(history: History, revision: Revision) -> Version:
    if revision.release:
        return revision.release
    if revision.outside:
        return revision.outside.version
    git = history.git(Line.UPSTREAM)
    texts = {name: git.read(revision.commit, f"jax/{name}") or "" for name in pairing.VERSION_FILES}
    try:
        bounds = pairing.read_bounds({name: text.encode() for name, text in texts.items()})
    except BrokenRevision:  # As in JAX's first years.
        return Version("0")
    return bounds.unreleased_version
