"""Finds JAX's nightly builds of jax and jaxlib, which only its own index has."""

import functools
import logging
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from packaging.version import Version

from jaxwatch.builds import sources
from jaxwatch.builds.packages import index
from jaxwatch.builds.packages.index_settings import hide_passwords, jax_index
from jaxwatch.builds.packages.pythons import find_python
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.builds.releases.catalog import Catalog, resolve
from jaxwatch.builds.releases.manifest import Jaxlib
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir, scratch_folder
from jaxwatch.model import Line, Outside, Revision

log = logging.getLogger(__name__)

NAME = re.compile(r"nightly(?:-(?P<day>\d{8}))?")
_VERSION = re.compile(r"[\d.]+\.dev20\d{6}")


def named(name: str) -> Revision:
    """Return the nightly of a day, as in nightly-20261201, or the newest for `nightly`."""
    known = {revision.name: revision for revision in oldest_first()}
    if not known:
        raise JaxwatchError(f"{hide_passwords(jax_index())} lists no nightly of jax and jaxlib.")
    if found := known.get(max(known) if name == "nightly" else name):
        return found
    nearest = [
        max((n for n in known if n < name), default=""),
        min((n for n in known if n > name), default=""),
    ]
    raise JaxwatchError(f"There is no {name}. Nearest: {', '.join(filter(None, nearest))}.")


def require_ahead(names: Sequence[str], revisions: Sequence[Revision]) -> None:
    """Raise where `nightly` is named last, as what comes next, but is behind a release before it.

    That is so just after a release, whose every improvement would then read as a regression.
    """
    *earlier, last = revisions
    if names[-1] == "nightly" and last.outside:
        for each in earlier:
            if each.release and each.release > last.outside.version:
                raise JaxwatchError(
                    f"The newest nightly, {last.outside.version}, is older than jax "
                    f"{each.release}. Try again tomorrow, or to compare them anyway, name it "
                    f"{last.name}."
                )


def oldest_first() -> list[Revision]:
    """Return one nightly for each day on which both packages were built."""
    by_day = {version.dev: version for version in _versions(jax_index())}
    return [
        Revision(Line.OUTSIDE, str(v), outside=Outside("nightly", f"nightly-{day}", v))
        for day, v in by_day.items()
    ]


def jaxlibs_for(catalog: Catalog, version: Version) -> list[Jaxlib]:
    """Return a nightly's jaxlib with each set of dependencies to try.

    The first is that of the release before it, and in case that is too old, the next's follows.
    """
    released = sorted((j for j in catalog.jaxlibs if not j.yanked), key=lambda j: j.version)
    earlier = [each for each in released if each.version < version][-1:]
    later = [each for each in released if each.version > version][:1]
    day = datetime.strptime(str(version.dev), "%Y%m%d").replace(tzinfo=UTC)
    found = [
        Jaxlib(version, day, False, each.dependencies, each.python) for each in earlier + later
    ]
    if not later:
        found.append(Jaxlib(version, day, False, resolve([], day), found[0].python))
    return found


def jax_files(version: Version) -> sources.Files:
    """Download a nightly, and return the files of its `jax` package."""
    log.info("Downloading jax %s", version)
    with scratch_folder(cache_dir()) as folder:
        target = ("--python", find_python(), "--target", folder, "--only-binary=:all:")
        run_uv("pip", "install", "--no-deps", *target, f"jax=={version}", only_index=jax_index())
        return sources.read_folder(folder / "jax")


@functools.cache
def _versions(url: str) -> list[Version]:
    try:
        jax, jaxlib = (
            {file.version for file in index.list_all_files(name, [url]) if not file.yanked}
            for name in ("jax", "jaxlib")
        )
    except index.IndexUnreachable as error:
        raise JaxwatchError(
            hide_passwords(
                f"Cannot list the nightlies at {url}: {error.reason}. Check the network, or set "
                "JAXWATCH_JAX_INDEX."
            )
        ) from None
    return sorted((v for v in jax & jaxlib if _VERSION.fullmatch(str(v))), key=lambda v: (v.dev, v))
