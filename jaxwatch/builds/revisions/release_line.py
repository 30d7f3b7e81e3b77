"""Makes git commits of JAX's releases, so that git's range syntax works on them.

A commit holds only the release's version and checksum, which binds its source. So the whole line
is made from the manifest in milliseconds, offline, with the same hashes everywhere.
"""

from collections.abc import Sequence
from pathlib import Path

from jaxwatch.builds.git import Git
from jaxwatch.builds.releases.manifest import Release
from jaxwatch.files import new_folder, short_digest


class ReleaseLine:
    """The repository of those commits, with the commit of each version and the reverse."""

    def __init__(self, releases: Sequence[Release], state: Path) -> None:
        script = "".join(map(_commit_script, releases))
        self.git = Git(state / f"releases-{short_digest(script)}.git")
        if not self.git.path.exists():
            with new_folder(self.git.path) as draft:
                Git(draft).init_bare()
                Git(draft).run("fast-import", "--quiet", stdin=script.encode())
        listing = self.git.text("for-each-ref", "--format=%(refname:short) %(objectname)")
        by_tag = dict(line.split() for line in listing.splitlines())
        self.commits = {release.version: by_tag[release.tag] for release in releases}
        self.releases = {by_tag[release.tag]: release for release in releases}


def _commit_script(release: Release) -> str:
    # Stored results are named by these hashes. Changing one byte here orphans all of them.
    message = f"jax {release.version}\n"
    content = f"jax=={release.version} --hash=sha256:{release.sha256}\n"
    parent = f"from refs/tags/jax-v{release.parent}\n" if release.parent else ""
    return (
        f"commit refs/tags/{release.tag}\n"
        f"committer jaxwatch <> {int(release.date.timestamp())} +0000\n"
        f"data {len(message)}\n{message}{parent}"
        f"M 100644 inline release.txt\ndata {len(content)}\n{content}\n"
    )
