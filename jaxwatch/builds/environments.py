"""From a build to an interpreter that runs it.

An environment has four parts, each cached by content and never changed: a virtual environment
for the jaxlib, a tree with `jax`, a tree with the checkouts and the probe, and a folder of
libraries. Nothing is ever installed over something else, so any number can run side by side.
"""

import contextlib
import functools
import json
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxwatch.builds import sources
from jaxwatch.builds.cache import disk, seals, trees, venvs
from jaxwatch.builds.git import Git, GitError
from jaxwatch.builds.libraries import declarations, installing, requirements, wheels
from jaxwatch.builds.packages.pythons import PYTHON_VERSION
from jaxwatch.builds.releases import backends, pairing
from jaxwatch.builds.releases.catalog import resolve
from jaxwatch.builds.revisions import nightlies, outside
from jaxwatch.builds.revisions.history import History, fork_point_in
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.model import Build, Checkout, Line, Revision, library_in
from jaxwatch.probe.conditions import Conditions
from jaxwatch.probe.origins import STAMP_FILE
from jaxwatch.probe.process import Interpreter

log = logging.getLogger(__name__)

DEFAULT_LIBRARY = "scan_impls"
_JAXWATCH = Path(__file__).parents[1]


@dataclass(frozen=True)
class Environment:
    """A build that is installed."""

    build: Build  # With its versions.
    interpreter: Interpreter
    pins: dict[str, str]
    python: str = PYTHON_VERSION
    users_own: outside.Installation | None = None

    def has_the_same(self, package: Literal["jax", "jaxlib"], other: "Environment") -> bool:
        if self.users_own or other.users_own:
            ours, theirs = (outside.code_digest(each._folder_of(package)) for each in (self, other))
            return ours == theirs
        if package == "jax":
            return self.interpreter.paths[0] == other.interpreter.paths[0]
        return self.build.jaxlib == other.build.jaxlib

    def require_intact(self) -> None:
        """Ask this before a failure is laid on the build."""
        if self.users_own:
            seals.require_intact(Path(self.interpreter.paths[0]))
        else:
            seals.require_intact(self._venv, *map(Path, self.interpreter.paths))

    @property
    def _venv(self) -> Path:
        return Path(self.interpreter.executable).parents[1]

    def _folder_of(self, package: str) -> Path:
        if self.users_own:
            return self.users_own.jax if package == "jax" else self.users_own.jaxlib
        if package == "jax":
            return Path(self.interpreter.paths[0], "jax")
        return self._venv / f"lib/python{self.python}/site-packages/jaxlib"


class Builds:
    """Says which build a revision stands for, and installs each build once."""

    def __init__(
        self,
        history: History,
        pinned_jax: str | None,
        library: Checkout | None = None,
        conditions: Conditions | None = None,
    ) -> None:
        """`library` goes with each revision of JAX. Without one, it is `scan_impls` on disk."""
        own = history.root / DEFAULT_LIBRARY
        self.library = library or Checkout(own if own.is_dir() else _JAXWATCH.parent / own.name)
        self.history, self._pinned_jax = history, pinned_jax
        self.conditions = conditions or Conditions.chosen()
        self._installed: dict[Build, Environment | BrokenRevision] = {}
        # Read once, so that an edit cannot split a run.
        self._wheel = functools.cache(wheels.of)
        self._code_tree = functools.cache(self._read_code_tree)
        self._without_libraries = functools.cache(self._with_jax_and_checkouts)
        self._working_tree = functools.cache(_working_tree)

    def of(self, revision: Revision) -> Build:
        """A JAX with the library, or a commit of the library on the pinned JAX."""
        if revision.line is not Line.PROJECT:
            return Build(revision, checkouts=(self.library,))
        if not self._pinned_jax:
            raise JaxwatchError('asv.conf.json needs a release for "pinned_jax", such as "0.12.2".')
        folder = self.history.root / ("" if self.library.distribution else self.library.folder.name)
        checkout = Checkout(folder, revision.commit, self.library.distribution)
        return Build(revision, self.history.resolve(f"jax-v{self._pinned_jax}"), None, (checkout,))

    def paths_of(self, line: Line) -> tuple[str, ...]:
        """What a build needs of a commit. The first is the code itself."""
        if line is Line.PROJECT:
            return ("" if self.library.distribution else self.library.folder.name,)
        return ("jax", "setup.py", "pyproject.toml")

    @property
    def working_code(self) -> Path:
        """A folder with the probe, and with the library unless that would have to be built."""
        return self._code_tree(() if self.library.distribution else (self.library,))

    def install(self, build: Build) -> Environment:
        """Raises BrokenRevision if the build is at fault, and JaxwatchError otherwise."""
        if build not in self._installed:
            try:
                made = self._add_last_part(build)
                interpreter = replace(made.interpreter, conditions=self.conditions)
                self._installed[build] = replace(made, interpreter=interpreter)
            except BrokenRevision as error:
                self._installed[build] = error
        if isinstance(found := self._installed[build], BrokenRevision):
            raise found
        return found

    def announce_downloads(self, revisions: Sequence[Revision], at_most: int | None = None) -> None:
        """Say what these releases will cost, and refuse if the disk is too small for it."""
        jaxlibs = [lib for lib in self.history.catalog.jaxlibs if not lib.yanked]
        releases = filter(None, (revision.release for revision in revisions))
        needed = {max(lib.version for lib in jaxlibs if lib.version <= each) for each in releases}
        missing = sum(
            lib.version in needed and not venvs.folder_for(lib.pins, lib.python).exists()
            for lib in jaxlibs
        )
        if count := min(missing, at_most or missing):
            log.info(
                "Up to %d jaxlib%s to install: about %.1f GB to download, and %.1f GB on disk",
                *(count, "s" * (count > 1)),
                *(count * disk.DOWNLOAD_BYTES / 1e9, count * disk.INSTALLED_BYTES / 1e9),
            )
            disk.require_room_for(count)

    def _add_last_part(self, build: Build) -> Environment:
        """Each part goes on top of the build without it, which other builds share."""
        if build.settings:
            under = self.install(replace(build, settings=()))
            interpreter = replace(under.interpreter, settings=dict(build.settings))
            build = replace(under.build, settings=build.settings)
            return replace(under, build=build, interpreter=interpreter)
        if build.revision.kind == "environment":
            return _as_it_is(build, self._code_tree(build.checkouts))
        if build.jaxlib_of:
            under = self.install(replace(build, jaxlib_of=None))
            other = self._without_libraries(Build(build.jaxlib_of, python=build.python))
            build = replace(under.build, jaxlib_of=build.jaxlib_of)
            return _verified(build, other.pins, other.python, under.interpreter.paths)
        under = self._without_libraries(replace(build, requirements=(), overrides=()))
        return self._with_libraries(under, build)

    def _read_code_tree(self, checkouts: tuple[Checkout, ...]) -> Path:
        files = sources.inside("jaxwatch/probe", sources.read_folder(_JAXWATCH / "probe"))
        for checkout in checkouts:
            folder, commit = checkout.folder, checkout.commit
            if checkout.distribution:
                wheel = self._wheel(checkout)
                stamp = {"packages": wheel.packages, "origin": checkout.origin}
                files |= wheel.files | {STAMP_FILE: json.dumps(stamp).encode()}
            elif commit:
                package = read_committed(Git(folder.parent), commit, folder.name)
                files |= sources.inside(folder.name, package)
            else:
                files |= sources.inside(folder.name, sources.read_folder(folder))
        return trees.importable_tree({**files, "jaxwatch/__init__.py": b""})

    def _with_jax_and_checkouts(self, build: Build) -> Environment:
        if (origin := build.revision.outside) and origin.kind == "nightly":
            return self._nightly(build, origin.version)
        return self._with_jax(build)

    def _nightly(self, build: Build, version: Version) -> Environment:
        if backends.chosen_backend() != "cpu":
            raise JaxwatchError(
                "A nightly is installed for the CPU only. Install it with its plug-in in an "
                "environment of your own, and name that."
            )
        tree = trees.tree_of_commit(f"nightly-{version}", lambda: nightlies.jax_files(version))
        paths = (str(tree), str(self._code_tree(build.checkouts)))
        *others, last = nightlies.jaxlibs_for(self.history.catalog, version)
        for jaxlib in others:
            with contextlib.suppress(BrokenRevision, venvs.LacksWheels):
                return _verified(build, jaxlib.pins, build.python or jaxlib.python, paths)
        return _verified(build, last.pins, build.python or last.python, paths)

    def _with_jax(self, build: Build) -> Environment:
        revision, catalog = build.pinned_jax or build.revision, self.history.catalog
        code, tree, release = (
            self._code_tree(build.checkouts),
            self._jax_tree(revision),
            revision.release,
        )
        # A branch that was written today must not get a newer jaxlib than what it starts from.
        if revision.outside:
            clone = Git(Path(revision.commit))
            time = clone.commit_time(fork_point_in(clone, "HEAD"))
        else:
            time = self.history.time(self.history.fork_point(revision))
        date = datetime.fromtimestamp(time, UTC)
        found = (path for name in pairing.VERSION_FILES if (path := tree / "jax" / name).exists())
        bounds = pairing.read_bounds(
            {str(p.relative_to(tree / "jax")): p.read_bytes() for p in found}
        )
        if bounds.version > max(jaxlib.version for jaxlib in catalog.jaxlibs):
            catalog.refresh()
        jaxlib = pairing.choose_jaxlib(catalog.jaxlibs, bounds, None if release else date)
        pins, paths = backends.pins_for(catalog, jaxlib), (str(tree), str(code))
        python = build.python or jaxlib.python
        try:
            return _verified(build, pins, python, paths)
        except BrokenRevision:
            raised = None if release else self._raised_pins(revision, pins, date)
            if not raised:
                raise
            return _verified(build, pins | raised, python, paths)

    def _jax_tree(self, revision: Revision) -> Path:
        if revision.outside:
            return self._working_tree(revision.commit, revision.outside.version)

        def files() -> sources.Files:
            if release := self.history.release_line.releases.get(revision.commit):
                sdist = self.history.catalog.sdist(release)
                return sources.inside("jax", sources.read_tar(sdist, f"jax-{release.version}/jax"))
            committed = read_committed(self.history.git(revision.line), revision.commit, "jax")
            _stamp_version(committed, f"{pairing.read_bounds(committed).version}.dev0")
            return sources.inside("jax", committed)

        return trees.tree_of_commit(revision.commit, files)

    def _with_libraries(self, under: Environment, build: Build) -> Environment:
        built = {each: self._wheel(each) for each in build.checkouts if each.distribution}
        own = {}
        for checkout, wheel in built.items():
            own[checkout.distribution] = f"{wheel.version} from {checkout.origin}"
            if floor := wheel.unmet_floor(under.build.packages["jax"]):
                advice = ', so raise "pinned_jax"' * bool(build.pinned_jax)
                raise BrokenRevision(f"{checkout.distribution} needs jax>={floor}{advice}")
        asked = {*map(requirements.without_declarer, build.requirements)}
        asked |= {text for wheel in built.values() for text in wheel.libraries}
        settled = {*own, *map(library_in, build.overrides)}
        wanted = sorted({*build.overrides, *(t for t in asked if library_in(t) not in settled)})
        declared = [wheel.declaration for wheel in built.values()]
        declared += declarations.behind(build.requirements, wanted)
        interpreter, versions = (
            self._add(under, build, installing.Libraries(wanted, declared))
            if wanted
            else (under.interpreter, {})
        )
        installed = replace(build, packages=under.build.packages, libraries=versions | own)
        return replace(under, build=installed, interpreter=interpreter)

    def _add(
        self, under: Environment, build: Build, wanted: installing.Libraries
    ) -> tuple[Interpreter, dict[str, str]]:
        # A nightly is on no index that has libraries, so the release before it stands for it.
        released = (lib.version for lib in self.history.catalog.jaxlibs)
        jaxlib = max(version for version in released if version <= Version(under.pins["jaxlib"]))
        later = [lib.date for lib in self.history.catalog.jaxlibs if lib.version > jaxlib]
        fixed = {"jax": str((build.pinned_jax or build.revision).release or jaxlib), **under.pins}
        fixed["jaxlib"] = str(jaxlib)
        superseded = min(later, default=None)
        return installing.add(under.interpreter, wanted, fixed, superseded, under.python)

    def _raised_pins(
        self, revision: Revision, pins: dict[str, str], date: datetime
    ) -> dict[str, str] | None:
        """The lowest versions that meet the commit's own minimums, if the usual ones do not."""
        if revision.outside:
            git, commit = Git(Path(revision.commit)), "HEAD"
        else:
            git, commit = self.history.git(revision.line), revision.commit
        texts = [git.read(commit, name) or "" for name in ("setup.py", "pyproject.toml")]
        floors = pairing.unmet_floors("\n".join(texts), pins)
        if not floors:
            return None
        wanted = [
            f"{name}{'==' if name == 'jaxlib' else '>='}{version}"
            for name, version in (pins | floors).items()
        ]
        return resolve(wanted, date + timedelta(days=1), "--resolution=lowest-direct")


def read_committed(git: Git, commit: str, folder: str) -> dict[str, bytes]:
    """A folder's files at a commit. Raises BrokenRevision where the commit lacks it."""
    try:
        if tree := git.folder_id(commit, folder):
            return sources.read_tar(git.archive(tree))
    except GitError as error:
        raise JaxwatchError(
            f"Cannot read {folder}/ of commit {commit[:8]} in {git.path}: {error}\n"
            "If that is a partial clone, it must be able to reach its origin."
        ) from None
    raise BrokenRevision(f"it has no folder named {folder}")


def _working_tree(clone: str, version: Version) -> Path:
    files = sources.read_folder(Path(clone, "jax"))
    _stamp_version(files, str(version))
    return trees.importable_tree(sources.inside("jax", files))


def _as_it_is(build: Build, code: Path) -> Environment:
    """A user's environment, whose libraries are its own too."""
    python = build.revision.commit
    found, inherited = outside.installation(python), os.environ.get("PYTHONPATH", "")
    paths = (str(code), str(code), *map(os.path.abspath, filter(None, inherited.split(os.pathsep))))
    interpreter = Interpreter(python, paths, python_variables=outside.python_variables(python))
    packages = venvs.identify(interpreter) | {"python": found.python}
    return Environment(replace(build, packages=packages), interpreter, {}, found.python, found)


def _verified(
    build: Build, pins: dict[str, str], python: str, paths: tuple[str, ...]
) -> Environment:
    venv, jax_tree = venvs.install(pins, python), paths[0]
    interpreter = Interpreter(str(venv / "bin/python"), paths, (jax_tree, pins["jaxlib"]))
    try:
        packages = venvs.verified_packages(venv, Path(jax_tree), interpreter)
    except BrokenRevision as error:
        seals.require_intact(venv, *map(Path, paths))
        raise BrokenRevision(f"with jaxlib {pins['jaxlib']}, {error}") from None
    packages |= {} if python == PYTHON_VERSION else {"python": python}
    return Environment(replace(build, packages=packages), interpreter, pins, python)


def _stamp_version(files: dict[str, bytes], version: str) -> None:
    """Do what a build does. Otherwise `import jax` runs git, in whatever repository is above."""
    for name in pairing.VERSION_FILES:
        if name in files:
            files[name] = re.sub(
                rb"(?m)^(_release_version\b[^=\n]*=\s*)None",
                rb'\1"%s"' % version.encode(),
                files[name],
            )
