"""Runs git in one repository."""

import io
import os
import re
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxwatch.errors import JaxwatchError

# Set inside git hooks, where they would point every command at the user's repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class GitError(JaxwatchError):
    pass


@dataclass(frozen=True)
class Git:
    """The repository at a path, which may be bare, shallow or partial."""

    path: Path

    def run(self, *args: str, stdin: bytes = b"", **variables: str) -> bytes:
        """Return git's output, with these environment variables added. Raises GitError."""
        env = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
        env.update(GIT_TERMINAL_PROMPT="0", GIT_OPTIONAL_LOCKS="0", **variables)
        env = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60", **env}  # No hangs.
        try:
            done = subprocess.run(
                ["git", "-C", self.path, *args], input=stdin, capture_output=True, env=env
            )
        except FileNotFoundError:
            raise JaxwatchError("git was not found on PATH. Install it.") from None
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise GitError(f"git {args[0]} failed: {reason}")
        return done.stdout

    def text(self, *args: str) -> str:
        return self.run(*args).decode(errors="replace").strip()

    def has_edits_in(self, *folders: str) -> bool:
        is_checkout = self.text("rev-parse", "--is-inside-work-tree") == "true"
        return is_checkout and bool(self.text("status", "--porcelain", "--", *folders))

    def init_bare(self) -> None:
        self.run("init", "--quiet", "--bare", "--template=", "--object-format=sha1")

    def find_commit(self, name: str) -> str | None:
        """Return the full hash that a name stands for, or None. It never uses the network."""
        try:
            found = self.run(
                *("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"),
                GIT_NO_LAZY_FETCH="1",  # A partial clone would ask its origin for a foreign hash.
            )
        except GitError:
            return None
        return found.decode().strip()

    def first_parent_commits(self, *args: str) -> list[str]:
        return self.text("rev-list", "--first-parent", *args, "--").split()

    def commit_time(self, commit: str) -> int:
        """Return the committer's time, since upstream's author dates sometimes step backwards."""
        return int(self.text("rev-list", "--max-count=1", "--timestamp", commit, "--").split()[0])

    def merge_base(self, one: str, other: str) -> str | None:
        """Return the last commit that both have, or None, also if a shallow clone lacks it."""
        try:
            return self.text("merge-base", one, other)
        except GitError:
            return None

    def parents(self, commit: str) -> list[str]:
        return self.text("rev-parse", f"{commit}^@").split()

    def is_cut_off_after(self, tip: str, time: float) -> bool:
        """Return whether this is a shallow clone that does not reach back to that time."""
        is_shallow = self.text("rev-parse", "--is-shallow-repository") == "true"
        return is_shallow and self.commit_time(self.first_parent_commits(tip)[-1]) > time

    def prefix(self) -> str:
        """Return the way from the repository's top to this folder, as in COMMIT:PATH."""
        return self.text("rev-parse", "--show-prefix")

    def times_and_subjects(self, commits: Collection[str]) -> dict[str, tuple[int, str]]:
        """Return each commit's time and subject in one call, since one each takes seconds."""
        options = ("--no-walk", "--ignore-missing", "--stdin", "--format=%ct %s")
        listing = self.run("rev-list", *options, stdin=_as_lines(commits), GIT_NO_LAZY_FETCH="1")
        rows = re.findall(r"(?m)^commit (\w+)\n(\d+) (.*)$", listing.decode(errors="replace"))
        return {commit: (int(time), subject) for commit, time, subject in rows}

    def object_ids(self, names: Sequence[str], **variables: str) -> list[str | None]:
        """Return the hash for each name such as COMMIT:PATH, or None where there is no file."""
        command = ("cat-file", "--buffer", "--batch-check=%(objectname)")
        listing = self._ask(names, *command, **variables)
        return [None if line.endswith(" missing") else line for line in listing]

    def blobs(self, ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each of these hashes with its file's content."""
        stream = io.BytesIO(self.run("cat-file", "--batch", stdin=_as_lines(ids)))
        for blob in ids:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"{self.path} lacks the object {blob}. Fetch it again.")
            yield blob, stream.read(int(size) + 1)[:-1]

    def pack(self, commit: str, paths: Sequence[str]) -> bytes:
        """Return a pack of the commit without its parents, and with only the files at `paths`."""
        if self.prefix():
            raise GitError(f"Commits of {self.path} cannot be sent: it is not a repository's top.")
        present = filter(None, self.object_ids([f"{commit}:{path}" for path in paths]))
        inside = self._ask(list(present), "rev-list", "--objects", "--no-object-names", "--stdin")
        objects = [commit, self.text("rev-parse", f"{commit}^{{tree}}"), *inside]
        return self.run("pack-objects", "--quiet", "--stdout", stdin=_as_lines(objects))

    def unpack(self, commit: str, pack: bytes) -> None:
        """Take what `pack` made elsewhere into this bare repository."""
        self.run("index-pack", "--stdin", stdin=pack)
        with (self.path / "shallow").open("a") as parentless:
            print(commit, file=parentless)

    def _ask(self, lines: Sequence[str], *args: str, **variables: str) -> list[str]:
        answer = self.run(*args, stdin=_as_lines(lines), **variables)
        return answer.decode(errors="replace").splitlines()

    def subject(self, commit: str) -> str:
        return self.times_and_subjects([commit])[commit][1]

    def ref_names(self) -> list[str]:
        try:
            return self.text("for-each-ref", "--format=%(refname:short)").split()
        except GitError:
            return []

    def read(self, commit: str, path: str) -> str | None:
        """Return the text of a file at a commit, or None where it has no such file."""
        try:
            return self.run("cat-file", "blob", f"{commit}:{path}").decode(errors="replace")
        except GitError:
            return None

    def folder_id(self, commit: str, folder: str) -> str | None:
        """Return the hash of a folder's content at a commit, or None where it has none."""
        entry = self.text("ls-tree", "-d", commit, "--", folder).split()
        return entry[2] if entry else None

    def archive(self, tree: str) -> bytes:
        """Return one folder as a tar file. Unlike a checkout, it needs no other blobs."""
        top = self.text(
            "rev-parse", "--absolute-git-dir"
        )  # In a subfolder, git would filter by it.
        return Git(Path(top)).run("archive", "--format=tar", tree)


def _as_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
