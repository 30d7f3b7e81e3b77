"""Provides JAX's own git history: a local clone read in place, or a copy of a few branches."""

import logging
import os
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from jaxwatch.builds.git import Git, GitError
from jaxwatch.builds.packages.index_settings import hide_passwords
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import new_folder, require_room, short_digest, write_whole

log = logging.getLogger(__name__)

GITHUB_URL = "https://github.com/jax-ml/jax"


class Upstream:
    """The history that JAXWATCH_JAX_REPO names, or else GitHub's. Copies are kept in `state`."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._last_used_note = state / "upstream-last-used"
        self._chosen = os.environ.get("JAXWATCH_JAX_REPO", "").strip()
        self._in_use: Path | None = None  # Another command may change the note meanwhile.
        self._fetched: set[str] = set()
        self.may_refresh = True

    @property
    def git(self) -> Git | None:
        """The repository in use, or None before its first use. Never touches the network."""
        if not self._in_use and self._last_used_note.exists():
            self._in_use = self._state / self._last_used_note.read_text("utf-8")
        path = self._in_use
        return Git(path) if path and path.is_dir() and path != self._state else None

    def keep_to(self, clone: Path | None) -> None:
        """Read this clone, or else the one that the setting names, whatever was used last."""
        self._chosen = str(clone or self._chosen)
        if (local := self._chosen and _local_path(self._chosen)) and _is_a_repository(local):
            self._in_use = local

    def find(self, name: str) -> str | None:
        """Return the commit of a branch or hash, among those that are here already."""
        if git := self.git:
            for spelling in (name, f"origin/{name}", f"upstream/{name}"):
                if commit := git.find_commit(spelling):
                    return commit
        return None

    def main_if_at_hand(self) -> str | None:
        """Return the tip of main, if that takes no network."""
        is_local = self._chosen and (clone := _local_path(self._chosen)) and clone.is_dir()
        return self.fetch("main") if is_local else self.find("main")

    def fetch(self, name: str) -> str | None:
        """Return the commit of a branch or full hash, brought up to date once a process."""
        source = self._chosen or GITHUB_URL
        if name in self._fetched:
            return self.find(name)
        if (clone := _local_path(source)) is not None:
            self._use(self._checked_clone(clone))
        elif self.may_refresh or not self.find(name) or self._is_stale_choice(source):
            try:
                self._fetch_into_mirror(source, name)
            except GitError as error:
                require_room(self._state)
                message = hide_passwords(f"Cannot fetch JAX's history from {source}: {error}")
                if self._is_stale_choice(source) or not self.find(name):
                    raise JaxwatchError(
                        f"{message}\nCheck the network, or set JAXWATCH_JAX_REPO to a local "
                        "clone. Releases (such as jax-v0.6.2) need only the package index."
                    ) from None
                log.warning("%s\nGoing on with the commits that are here.", message)
        self._fetched.add(name)
        return self.find(name)

    def _mirror(self, source: str) -> Git:
        return Git(self._state / f"upstream-{short_digest(source)}.git")

    def _is_stale_choice(self, source: str) -> bool:
        """Return whether the commits here came from another source than the one asked for."""
        return bool(self._chosen) and self.git != self._mirror(source)

    def _fetch_into_mirror(self, source: str, name: str) -> None:
        mirror = self._mirror(source)
        if not mirror.path.exists():
            with new_folder(mirror.path) as draft:
                Git(draft).init_bare()
        log.info("Fetching %s from %s", name, hide_passwords(source))
        # One ref at a time: upstream has some 30,000, most of them pull requests.
        options = ("--quiet", "--no-tags", "--update-shallow", "--no-auto-gc")
        fetch = ("fetch", *options, "--", source)
        with FileLock(f"{mirror.path}.lock"):
            # No other git writes here now. A killed one left these, and its locks would stay.
            for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
                for leftover in mirror.path.glob(pattern):
                    leftover.unlink()
            mirror.run(*fetch, "+refs/heads/main:refs/heads/main")
            self._use(Path(mirror.path.name))
            if name != "main":
                target = f"refs/commits/{name}" if len(name) == 40 else f"refs/heads/{name}"
                try:
                    mirror.run(*fetch, f"+{name}:{target}")
                except GitError as error:  # It answered a moment ago, so the name is unknown.
                    log.debug("%s", error)

    def _checked_clone(self, path: Path) -> Path:
        if not _is_a_repository(path):
            raise JaxwatchError(
                f"JAXWATCH_JAX_REPO={self._chosen} is not a git repository. "
                "Set it to the top folder of a clone of JAX, or to a URL."
            )
        return path

    def _use(self, path: Path) -> None:
        self._in_use = self._state / path
        write_whole(self._last_used_note, str(path))


def _is_a_repository(path: Path) -> bool:
    return (path / ".git").exists() or (path / "objects").is_dir()


def _local_path(source: str) -> Path | None:
    if source.startswith("file://"):
        return Path(url2pathname(urlsplit(source).path))
    path = Path(source).expanduser()
    return path.resolve() if path.exists() or ":" not in source else None
