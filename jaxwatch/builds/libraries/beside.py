"""Puts another JAX in front of a user's environment, which so runs with only JAX changed."""

import importlib.metadata
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement

from jaxwatch.builds.cache import seals
from jaxwatch.builds.libraries import installing, requirements
from jaxwatch.builds.releases.manifest import DEPENDENCIES
from jaxwatch.files import cache_dir, new_folder, short_digest
from jaxwatch.model import library_in


def folders_to_try(
    packages: Path, pins: Mapping[str, str], jax: str, installed: Mapping[str, str]
) -> Iterator[Path]:
    """Yield folders with a jaxlib, which take as few of JAX's dependencies with them as may do.

    `packages` is the site-packages of jaxwatch's own environment for that jaxlib, which has the
    `pins`. `installed` has the versions in the user's.
    """
    ours = {library_in(d.name): d for d in importlib.metadata.distributions(path=[str(packages)])}
    pinned = set(map(library_in, pins)) & ours.keys()
    optional = pinned.intersection(map(library_in, DEPENDENCIES))
    bounds = (Requirement(text) for text in ours["jaxlib"].requires or ())
    asked = [str(each) for each in bounds if not each.marker] + sorted(optional)
    unmet = {library_in(text) for text in asked if not requirements.is_met(text, installed)}
    # An old JAX states no upper bounds, so only running it shows that it needs its own NumPy.
    for names in dict.fromkeys(map(frozenset, [pinned - (optional - unmet), pinned])):
        tops = {path.parts[0] for name in names for path in ours[name].files or ()}
        yield _linked([packages / top for top in sorted(tops - {"..", "__pycache__"})], jax)


def _linked(paths: list[Path], jax: str) -> Path:
    folder = cache_dir() / "libraries" / short_digest(paths, jax)
    seals.remove_if_damaged(folder)
    if not folder.exists():
        with new_folder(folder) as draft:
            for path in paths:
                (draft / path.name).symlink_to(path)
            installing.write_metadata_of_jax(draft, jax)
            seals.seal(draft)
    return folder
