"""The three lines of history, as the one repository that asv expects."""

import heapq
from collections.abc import Collection

from asv.repo import Repo

from jaxwatch.errors import JaxwatchError
from jaxwatch.model import HISTORIES, Line, Revision
from jaxwatch.project import Project


class JaxRepo(Repo):
    """Answers asv's questions about revisions from a project's history."""

    dvcs = "jaxwatch"
    _default_branch = Line.RELEASES.value

    def __init__(self, project: Project, _name: str = "") -> None:
        self._history = project.history
        self._times: dict[str, int] = {}

    @classmethod
    def url_match(cls, url: str) -> bool:
        return False

    def revision(self, commit: str) -> Revision:
        if found := self._history.find(commit):
            return found
        raise JaxwatchError(f"Commit {commit} is in none of the histories that are here.")

    def get_hash_from_name(self, name: str | None) -> str:
        return self._history.resolve(self.get_branch_name(name)).commit

    def get_name_from_hash(self, commit: str) -> str | None:
        release = self._history.release_line.releases.get(commit)
        return release.tag if release else None

    def get_date(self, commit: str) -> int:
        return (self._times.get(commit) or self._history.time(self.revision(commit))) * 1000

    def get_tags(self) -> dict[str, str]:
        releases = self._history.release_line.releases
        return {release.tag: commit for commit, release in releases.items()}

    def branch_revisions(self, branch: str) -> list[Revision]:
        """Return a whole line of history, or another branch, newest first."""
        for line in HISTORIES:
            if branch == line.value:
                return self._history.line_revisions(line)
        return self._history.resolve_range(branch)

    def get_branch_commits(self, branch: str | None) -> list[str]:
        return [each.commit for each in self.branch_revisions(self.get_branch_name(branch))]

    def get_revisions(self, commits: Collection[str]) -> dict[str, int]:
        """Place commits on the graphs' x axis: each line in its own order, interleaved by date."""
        releases = self._history.release_line.releases
        lines = [sorted(releases.keys() & commits, key=lambda commit: releases[commit].version)]
        for line in (Line.UPSTREAM, Line.PROJECT):
            if on_line := self._oldest_first(line, commits):
                lines.append(on_line)
                dated = self._history.times_and_subjects(line, on_line)
                self._times |= {commit: time for commit, (time, _) in dated.items()}
        on_side_branches = set(commits).difference(*lines)
        lines.append(sorted(on_side_branches, key=self._depth))
        ordered = dict.fromkeys(heapq.merge(*lines, key=self.get_date))
        return {commit: position for position, commit in enumerate(ordered)}

    def _depth(self, commit: str) -> int:
        return len(self._history.git(self.revision(commit).line).first_parent_commits(commit))

    def _oldest_first(self, line: Line, commits: Collection[str]) -> list[str]:
        return [
            commit for commit in reversed(self.get_branch_commits(line.value)) if commit in commits
        ]
