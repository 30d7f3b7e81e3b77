"""Keeps the hosted runners' results on the branch "results" of origin."""

import logging
import re
import tempfile
import time
from pathlib import Path

from jaxwatch.builds.git import Git, GitError
from jaxwatch.project import Project

log = logging.getLogger(__name__)

HOSTED = "github-hosted"  # One name for whatever hardware a runner has.
_BRANCH = "refs/heads/results"
_ATTEMPTS = 3  # The scheduled run and a backfill may push at the same time.
# git's own shell expands the token, so it is in no command line.
_LOGIN = '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'
_SETTINGS = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "credential.helper",
    "GIT_CONFIG_VALUE_0": _LOGIN,
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "jaxwatch"),
    **dict.fromkeys(
        ["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "jaxwatch@users.noreply.github.com"
    ),
}


def restore(project: Project) -> None:
    """Lay that branch's files over the project's results."""
    git = project.history.project
    if (tip := _tip(git)) and (tree := git.folder_id(tip, project.config.results_dir)):
        files = _files_in(git, tree)
        for name, (_, content) in zip(files, git.blobs(files.values()), strict=True):
            project.store.write(project.store.folder / name, content)


def save(project: Project) -> None:
    """Adds the hosted runners' folders to the branch, and pushes it."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return _push(project.history.project, f"{project.config.results_dir}/{HOSTED}*")
        except GitError as error:
            if attempt == _ATTEMPTS:
                raise
            log.warning("%s. Trying again.", error)


def _push(git: Git, folders: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def run(*args: str) -> str:
            # With an index of its own, so that the checkout stays as it is.
            index = str(Path(scratch, "index"))
            return git.run(*args, stdin=b"", GIT_INDEX_FILE=index, **_SETTINGS).decode().strip()

        tip = _tip(git)
        run("read-tree", tip or "--empty")
        run("add", "--force", "--ignore-removal", "--", folders, f":!{folders}.draft/*")
        tree = run("write-tree")
        if not tip or tree != run("rev-parse", f"{tip}^{{tree}}"):
            message = f"Add the results of {time.strftime('%F', time.gmtime())}"
            commit = run("commit-tree", tree, *(["-p", tip] if tip else []), "-m", message)
            run("push", "--quiet", "origin", f"{commit}:{_BRANCH}")


def _files_in(git: Git, tree: str) -> dict[str, str]:
    """Return the hash of each regular file by its path. An archive's limits would soon be met."""
    listing = git.run("ls-tree", "-r", "-z", "--full-tree", tree).decode()
    rows = re.findall(r"(?:^|\0)100[0-7]{3} blob (\w+)\t([^\0]+)", listing)
    return {name: blob for blob, name in rows if not re.search(r"(^|/)[./]", name)}


def _tip(git: Git) -> str | None:
    if not git.run("ls-remote", "origin", _BRANCH, stdin=b"", **_SETTINGS).strip():
        return None
    git.run("fetch", "--quiet", "--depth=1", "origin", _BRANCH, stdin=b"", **_SETTINGS)
    return git.text("rev-parse", "FETCH_HEAD")
