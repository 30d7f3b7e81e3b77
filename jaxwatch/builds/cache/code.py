"""Makes a build's two source trees: one with `jax`, and one with the checkouts and the probe."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds import sources
from jaxwatch.builds.cache import trees
from jaxwatch.builds.git import Git
from jaxwatch.builds.libraries.wheels import Wheel
from jaxwatch.builds.releases import pairing
from jaxwatch.builds.revisions import nightlies
from jaxwatch.builds.revisions.history import History
from jaxwatch.model import Checkout, Revision
from jaxwatch.probe.variables import STAMP_FILE

_PROBE = Path(__file__).parents[2] / "probe"


def tree_of_checkouts(checkouts: Iterable[Checkout], wheel_of: Callable[[Checkout], Wheel]) -> Path:
    """Return a folder from which the probe and these checkouts can be imported."""
    files = sources.inside("jaxwatch/probe", sources.read_folder(_PROBE))
    for checkout in checkouts:
        folder, commit = checkout.folder, checkout.commit
        if checkout.distribution:
            wheel = wheel_of(checkout)
            stamp = {"packages": wheel.packages, "origin": checkout.origin}
            files |= wheel.files | {STAMP_FILE: json.dumps(stamp).encode()}
        elif commit:
            package = sources.read_committed(Git(folder.parent), commit, folder.name)
            files |= sources.inside(folder.name, package)
        else:
            files |= sources.inside(folder.name, sources.read_folder(folder))
    return trees.importable_tree({**files, "jaxwatch/__init__.py": b""})


def tree_of_jax(history: History, revision: Revision) -> Path:
    """Return a folder from which the `jax` of a release, commit, nightly or clone is imported."""
    origin = revision.outside
    if origin and origin.kind == "working tree":
        files = _stamped(sources.read_folder(Path(revision.commit, "jax")), origin.version)
        return trees.importable_tree(sources.inside("jax", files))

    def read() -> sources.Files:
        if origin:
            files = nightlies.jax_files(origin.version)
        elif release := history.release_line.releases.get(revision.commit):
            files = sources.read_tar(history.catalog.sdist(release), f"jax-{release.version}/jax")
        else:
            files = sources.read_committed(history.git(revision.line), revision.commit, "jax")
            files = _stamped(files, pairing.read_bounds(files).unreleased_version)
        return sources.inside("jax", files)

    return trees.tree_of_commit(f"nightly-{origin.version}" if origin else revision.commit, read)


def _stamped(files: sources.Files, version: Version) -> dict[str, bytes]:
    """Write the version in, as a build does. Or `import jax` runs git, in any repository above."""
    unset = re.compile(rb"(?m)^(_release_version\b[^=\n]*=\s*)None")
    stamped = {
        name: unset.sub(rb'\1"%s"' % str(version).encode(), files[name])
        for name in pairing.VERSION_FILES
        if name in files
    }
    return {**files, **stamped}
