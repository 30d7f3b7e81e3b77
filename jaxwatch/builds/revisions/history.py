"""Resolves names and ranges on three lines: JAX's releases, JAX's commits and this repository."""

import difflib
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds.git import Git
from jaxwatch.builds.releases.catalog import OLDEST, OLDEST_DATE, Catalog
from jaxwatch.builds.revisions import nightlies, outside
from jaxwatch.builds.revisions.release_line import ReleaseLine
from jaxwatch.builds.revisions.upstream import Upstream
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import HISTORIES, Build, Line, Revision

_RELEASE_NAME = re.compile(r"(jax-v?|jax==|v)?(?P<version>\d+(\.\d+){1,3})")
_HASH = re.compile(r"[0-9a-f]{7,40}")
_ONE_REVISION = re.compile(r"(?P<base>[^~^]*)(?P<steps>.*)", re.DOTALL)
_RANGE_WORD = re.compile(r"(?P<exclude>\^?)(?P<name>.*?)(?P<parents>\^[!@]|\^-\d*)?", re.DOTALL)
_OPTIONS_WITH_VALUE = {"-n", "--max-count", "--skip", "--since", "--after", "--until", "--before"}


class UnknownRevision(JaxwatchError):
    pass


def fork_point_in(clone: Git, commit: str) -> str:
    # In a contributor's clone, `main` itself may have commits that upstream lacks.
    tips = filter(None, map(clone.find_commit, ("upstream/main", "origin/main", "main")))
    return clone.merge_base(next(tips, commit), commit) or commit


class History:
    """Resolves names and ranges to revisions."""

    def __init__(self, root: Path, catalog: Catalog | None = None) -> None:
        self.root = root
        self.typed_in = Path.cwd()  # Where a relative path starts.
        self.state = root / ".asv"
        self.catalog = catalog or Catalog()
        self.upstream = Upstream(self.state)
        self.project = Git(root)
        self.main_branch = Line.PROJECT.value  # What the line of that name follows.
        self._clone: Git | None = None
        self._release_line: ReleaseLine | None = None
        self._remembered: dict[str, tuple[int, int]] = {}

    def serve_without_a_project(self, typed_in: Path) -> None:
        """Inside a clone of JAX, that is the history, and its branches go by their own names."""
        clone = outside.clone_around(typed_in)
        self._clone = Git(clone) if clone else None
        self.upstream.keep_to(clone)

    def remember(self, commits: Mapping[str, tuple[int, int]]) -> None:
        """Note the place and time of commits of jax/main, so that drawing them needs no clone."""
        self._remembered |= commits

    def places(self) -> dict[str, int]:
        """Return how many tracked commits came before each commit of jax/main that is here."""
        tip = self.upstream.find("main")
        if not tip or self.git(Line.UPSTREAM).is_cut_off_after(tip, OLDEST_DATE.timestamp()):
            return {}
        commits = self._tracked_commits(Line.UPSTREAM, tip)
        return {commit: place for place, commit in enumerate(reversed(commits))}

    def times_and_subjects(
        self, line: Line, commits: Collection[str]
    ) -> dict[str, tuple[int, str]]:
        """Return each commit's time and subject. One that is only remembered has no subject."""
        known = {c: (self._remembered[c][1], "") for c in commits if c in self._remembered}
        if line is Line.UPSTREAM and not self.upstream.git:
            return known
        return known | self.git(line).times_and_subjects(commits)

    def after_gaps(self, line: Line, builds: Sequence[Build]) -> frozenset[str]:
        """Return the commits that may owe their change to an unmeasured revision before them."""
        places = {revision.commit: place for place, revision in enumerate(self.oldest_first(line))}
        places |= {commit: place for commit, (place, _) in self._remembered.items()}
        gaps = [(a, b) for a, b in pairwise(builds) if places[a.commit] + 1 != places[b.commit]]
        if line is Line.UPSTREAM and self.upstream.git:  # What lies between may change nothing.
            names = [name for a, b in gaps for name in (f"{a.commit}:jax", f"{b.commit}^:jax")]
            trees = self.upstream.git.object_ids(names, GIT_NO_LAZY_FETCH="1")
            gaps = [
                (a, b)
                for (a, b), old, new in zip(gaps, trees[::2], trees[1::2], strict=True)
                if not (old and old == new and a.shares_jaxlib_with(b))
            ]
        return frozenset(later.commit for _, later in gaps)

    def stay_offline(self) -> None:
        """Fetch only what is missing, and look for nothing newer."""
        self.catalog.may_refresh = self.upstream.may_refresh = False

    @property
    def release_line(self) -> ReleaseLine:
        line = self._release_line
        if line is None or len(line.releases) != len(self.catalog.releases):
            line = self._release_line = ReleaseLine(self.catalog.releases, self.state)
        return line

    def git(self, line: Line) -> Git:
        """Return the repository that holds a line's commits."""
        if line is Line.UPSTREAM:
            assert self.upstream.git, "an upstream revision exists only after its first use"
            return self.upstream.git
        return self.release_line.git if line is Line.RELEASES else self.project

    def time(self, revision: Revision) -> int:
        if revision.release:
            return int(self.release_line.releases[revision.commit].date.timestamp())
        return self.git(revision.line).commit_time(revision.commit)

    def fork_point(self, revision: Revision) -> Revision:
        """Return where a branch of JAX left upstream's main, or else the revision itself."""
        if revision.line is not Line.UPSTREAM:
            return revision
        return Revision(Line.UPSTREAM, fork_point_in(self.git(Line.UPSTREAM), revision.commit))

    def find(self, commit: str) -> Revision | None:
        """Return the revision with this hash, or hash prefix, among those that are here already."""
        for known in self.release_line.releases:
            if known.startswith(commit):
                return self._revision(Line.RELEASES, known)
        # Upstream first: a project that is kept inside a clone of JAX has its commits too.
        for line, git in ((Line.UPSTREAM, self.upstream.git), (Line.PROJECT, self.project)):
            if git and (found := git.find_commit(commit)):
                return Revision(line, found)
        return None

    def resolve(self, name: str) -> Revision:
        """Return the release or commit that a name stands for, such as 0.6.2 or jax/main~3."""
        parts = _ONE_REVISION.fullmatch(name.strip())
        assert parts
        base = self._resolve_base(parts["base"])
        if not parts["steps"]:
            return base
        if commit := self.git(base.line).find_commit(base.commit + parts["steps"]):
            return self._revision(base.line, commit)
        raise UnknownRevision(
            f"Unknown revision '{name}': the history of {parts['base']} does not reach that far."
        )

    def resolve_any(self, name: str) -> Revision:
        """Resolve a name that may also be a nightly, an environment or a working tree."""
        if nightlies.NAME.fullmatch(name):
            return nightlies.named(name)
        is_ours = name in (line.value for line in HISTORIES) or self.project.find_commit(name)
        return (None if is_ours else outside.find(name, self.typed_in)) or self.resolve(name)

    def is_projects(self, name: str) -> bool:
        return bool(self._find_in_project(re.split("[~^]", name)[0]))

    def resolve_jax(self, name: str) -> Revision:
        """Resolve a name of a JAX. v0.6.2 is its release, even if the project has such a tag."""
        spelled = _RELEASE_NAME.fullmatch("".join(name.split()).lower())
        revision = self.resolve_any(f"jax-v{spelled['version']}" if spelled else name)
        if revision.line is Line.PROJECT:
            raise UnknownRevision(
                f"'{name}' is a commit of this repository, not of JAX. Name a release (0.6.2) or "
                "an upstream commit (jax/main)."
            )
        return revision

    def resolve_range(self, spec: str) -> list[Revision]:
        """Return any range that `git rev-list` takes, along first parents, newest first."""
        try:
            words = shlex.split(spec)
        except ValueError as error:
            raise JaxwatchError(f"Cannot read the range {spec!r}: {error}.") from None
        lines: set[Line] = set()
        args = [
            word
            if word.startswith("-") or before in _OPTIONS_WITH_VALUE
            else self._with_hashes(word, lines)
            for before, word in zip(["", *words], words, strict=False)
        ]
        if len(lines) != 1:
            raise JaxwatchError(
                f"The range {spec!r} must lie on one line: releases (jax-v0.4.30..jax-v0.4.33), "
                "upstream commits (jax/main~20..jax/main) or this repository (main..HEAD)."
            )
        (line,) = lines
        if spec.strip() == Line.RELEASES.value:  # With the back-ports.
            return self.line_revisions(line)
        commits = self._tracked_commits(line, *args)
        if not commits:
            since = f", from {OLDEST_DATE:%Y-%m-%d} on" if line is Line.UPSTREAM else ""
            raise JaxwatchError(
                f"The range {spec!r} holds no commit. A..B means the commits after A up to "
                f"B{since}, so the older one comes first. For a single commit, write 'B^!'."
            )
        return [self._revision(line, commit) for commit in commits]

    def line_revisions(self, line: Line) -> list[Revision]:
        """Return a whole line, newest first. It is empty for a line that is not here."""
        if line is Line.RELEASES:
            commits = list(reversed(self.release_line.releases))
        elif line is Line.UPSTREAM:
            tip = self.upstream.find("main")
            commits = self._tracked_commits(line, tip) if tip else []
            if (
                elsewhere := self._remembered.keys() - commits
            ):  # No clone, or an old or shallow one.
                ahead = sorted(elsewhere, key=self._remembered.__getitem__, reverse=True)
                since = self.git(line).commit_time(commits[-1]) if commits else 0
                newer = [commit for commit in ahead if self._remembered[commit][1] >= since]
                commits = [*newer, *commits, *ahead[len(newer) :]]
        else:
            tip = self._find_in_project(line.value)
            commits = self._tracked_commits(line, tip) if tip else []
        return [self._revision(line, commit) for commit in commits]

    def oldest_first(self, line: Line) -> list[Revision]:
        """Return a whole line as it is drawn, with a back-port before the next minor release."""
        revisions = self.line_revisions(line)[::-1]
        return (
            sorted(revisions, key=lambda r: Version(r.label))
            if line is Line.RELEASES
            else revisions
        )

    def _tracked_commits(self, line: Line, *args: str) -> list[str]:
        floor = [f"--since={OLDEST_DATE.isoformat()}"] if line is Line.UPSTREAM else []
        return self.git(line).first_parent_commits(*floor, *args)

    def _revision(self, line: Line, commit: str) -> Revision:
        release = self.release_line.releases[commit].version if line is Line.RELEASES else None
        return Revision(line, commit, release)

    def _with_hashes(self, word: str, lines: set[Line]) -> str:
        parts = _RANGE_WORD.fullmatch(word)
        assert parts
        first, *rest = re.split(r"(\.\.\.?)", parts["name"], maxsplit=1)
        ends = [self.resolve(first or "HEAD")]
        if rest:
            tip = "HEAD" if ends[0].line is Line.PROJECT else ends[0].line.value
            ends.append(self.resolve(rest[1] or tip))
        lines.update(end.line for end in ends)
        hashes = (rest[0] if rest else "").join(end.commit for end in ends)
        return parts["exclude"] + hashes + (parts["parents"] or "")

    def _resolve_base(self, name: str) -> Revision:
        if name in (Line.RELEASES.value, "latest"):
            self.catalog.refresh()
            return self._release(self.catalog.newest.version)
        if name.startswith("jax/"):
            if commit := self.upstream.fetch(name.removeprefix("jax/")):
                return Revision(Line.UPSTREAM, commit)
            raise self._unknown(name)
        spelled = _RELEASE_NAME.fullmatch(name)
        if spelled and name.startswith("jax"):
            return self._release(Version(spelled["version"]))
        if _HASH.fullmatch(name) and (found := self.find(name)):
            return found
        if self._clone and (commit := self._clone.find_commit(name)):
            return Revision(Line.UPSTREAM, commit)
        if commit := self._find_in_project(name):
            return Revision(Line.PROJECT, commit)
        if spelled:
            return self._release(Version(spelled["version"]))
        if _HASH.fullmatch(name):
            try:
                self.upstream.fetch(name if len(name) == 40 else "main")
            except JaxwatchError as error:
                raise UnknownRevision(f"Unknown revision '{name}'. {error}") from None
            if commit := self.upstream.find(name):
                return Revision(Line.UPSTREAM, commit)
        raise self._unknown(name)

    def _find_in_project(self, name: str) -> str | None:
        name = self.main_branch if name == Line.PROJECT.value else name
        # A checkout made for CI has `origin/main` and no `main`.
        return self.project.find_commit(name) or self.project.find_commit(f"origin/{name}")

    def _release(self, version: Version) -> Revision:
        if version < OLDEST:
            raise UnknownRevision(
                f"jax {version} is too old: it has no jaxlib for Python 3.12. "
                f"The oldest tracked release is jax-v{OLDEST}."
            )
        if any(lib.yanked and lib.version == version for lib in self.catalog.jaxlibs):
            problem = f"jax {version} was yanked from the package index"
        else:
            problem = f"Unknown revision: there is no jax {version}"
            if not self.catalog.find(version):
                self.catalog.refresh()
        if commit := self.release_line.commits.get(version):
            return self._revision(Line.RELEASES, commit)
        versions = sorted(self.release_line.commits)
        older, newer = [v for v in versions if v < version], [v for v in versions if v > version]
        nearest = older[-1:] + newer[:1]
        raise UnknownRevision(f"{problem}. Nearest: {', '.join(f'jax-v{v}' for v in nearest)}.")

    def _unknown(self, name: str) -> UnknownRevision:
        if name == outside.INSTALLED or nightlies.NAME.fullmatch(name):
            return UnknownRevision(
                f"'{name}' is in no history, so it cannot be recorded. Compare it, as in: "
                f"asv continuous latest {name}"
            )
        if name == Line.PROJECT.value and not self.project.find_commit("HEAD"):
            return UnknownRevision("Unknown revision 'main'. JAX's own main is jax/main.")
        if name == Line.PROJECT.value:
            return UnknownRevision(
                "This repository has no branch 'main'. In a shallow checkout, get it with: "
                "git fetch --depth=1 origin main:main"
            )
        known = [*(line.value for line in HISTORIES), "HEAD", "latest", *self.project.ref_names()]
        known += [release.tag for release in self.catalog.releases]
        known += self._clone.ref_names() if self._clone else []
        if upstream := self.upstream.git:
            known += [f"jax/{ref}" for ref in upstream.ref_names()]
        nearest = difflib.get_close_matches(name, dict.fromkeys(k for k in known if k != name), n=3)
        advice = (
            f"Nearest: {', '.join(nearest)}."
            if nearest
            else "Name a release (jax-v0.6.2), an upstream commit (jax/main) or a branch here."
        )
        return UnknownRevision(f"Unknown revision '{name}'. {advice}")
