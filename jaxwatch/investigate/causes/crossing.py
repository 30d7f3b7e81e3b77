"""Pairs of builds that differ only in their libraries, or only in JAX, for blame."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.packages.index import PackageRefused
from jaxwatch.builds.revisions.history import UnknownRevision
from jaxwatch.errors import BrokenRevision
from jaxwatch.model import Build, library_in


def choices(build: Build) -> dict[str, str]:
    """By name, a requirement that gives each library of an installed build again."""
    built = {checkout.distribution for checkout in build.checkouts}
    released = {library_in(name): f"{name}=={v}" for name, v in build.libraries.items()}
    asked = (*build.requirements, *build.overrides)
    direct = {library_in(text): text for text in asked if requirements.is_direct(text)}
    return {name: text for name, text in (released | direct).items() if name not in built}


def differing(old: Build, new: Build) -> list[str]:
    """The libraries that both have in other versions, those that were asked for first."""
    before, after = choices(old), choices(new)
    asked = set(map(library_in, (*new.requirements, *new.overrides, *old.overrides)))
    names = [name for name in before if before[name] != after.get(name, before[name])]
    return sorted(names, key=lambda name: (name not in asked, name))


def on_one_jax(builds: Builds, old: Build, new: Build) -> tuple[Build, Build] | None:
    """The old libraries and the new ones, on whichever side's JAX takes both."""
    if crossed := _with(builds, new, choices(old)):
        return crossed, new
    crossed = _with(builds, old, choices(new))
    return (old, crossed) if crossed else None


def one_at_a_time(builds: Builds, old: Build, new: Build) -> Iterator[tuple[str, Build, Build]]:
    """For two builds on one JAX: each library, and a pair that differs in nothing else."""
    before, after = choices(old), choices(new)
    for name in differing(old, new):
        if moved := _with(builds, old, before | {name: after[name]}):
            yield name, old, moved
        elif kept := _with(builds, new, after | {name: before[name]}):
            yield name, kept, new


def _with(builds: Builds, build: Build, chosen: Mapping[str, str]) -> Build | None:
    """A user's environment takes no other libraries, so the release of its JAX stands for it."""
    try:
        if (origin := build.revision.outside) and origin.kind == "environment":
            build = replace(build, revision=builds.history.resolve(f"jax-v{origin.version}"))
        return builds.install(replace(build, overrides=tuple(sorted(chosen.values())))).build
    except (BrokenRevision, PackageRefused, UnknownRevision):
        return None
