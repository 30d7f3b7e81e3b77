"""From a revision to an interpreter that runs it.

An environment has three parts, each cached by content and never changed: a virtual environment
for the jaxlib, a tree with `jax`, and a tree with `scan_impls` and the probe. Nothing is ever
installed over something else, so any number of revisions can run side by side.
"""

import dataclasses
import functools
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds import backends, disk, libraries, pairing, sources, venvs
from jaxwatch.builds.catalog import resolve
from jaxwatch.builds.git import GitError
from jaxwatch.builds.revisions import History, Line, Revision
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.probe.process import Interpreter

log = logging.getLogger(__name__)

_JAXWATCH = Path(__file__).parents[1]


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    packages: dict[str, str]  # As reported by the modules that were really imported.
    jax_tree: Path
    pins: dict[str, str]
    libraries: dict[str, str] = field(default_factory=dict)


class Environments:
    def __init__(
        self,
        history: History,
        pinned_jax: str,
        requirements: Sequence[str] = (),
        may_lack_libraries: bool = False,
    ) -> None:
        self._history = history
        self._pinned_jax = pinned_jax
        self._requirements, self._may_lack_libraries = requirements, may_lack_libraries
        self._ready: dict[str, Environment] = {}

    def get(self, revision: Revision) -> Environment:
        """Raises BrokenRevision if the revision is at fault, and JaxwatchError otherwise."""
        if revision.commit not in self._ready:
            if revision.line is Line.PROJECT:
                jax = self._history.resolve(f"jax-v{self._pinned_jax}")
                code = self._code_tree(self.read_folder(revision, "scan_impls"))
            else:
                jax, code = revision, self.working_code
            self._ready[revision.commit] = self._with_libraries(self._build(jax, code), jax)
        return self._ready[revision.commit]

    def crossed(self, jax_of: Environment, jaxlib_of: Environment) -> Environment:
        """Raises BrokenRevision where the two do not run together."""
        bare = _verified(jaxlib_of.pins, jax_of.jax_tree, Path(jax_of.interpreter.paths[1]))
        interpreter = dataclasses.replace(bare.interpreter, paths=jax_of.interpreter.paths)
        return dataclasses.replace(bare, interpreter=interpreter, libraries=jax_of.libraries)

    def announce_downloads(self, revisions: Sequence[Revision], at_most: int | None = None) -> None:
        """Say what these releases will cost, and refuse if the disk is too small for it."""
        jaxlibs = [lib for lib in self._history.catalog.jaxlibs if not lib.yanked]
        needed = {
            max(
                (lib for lib in jaxlibs if lib.version <= r.release.version),
                key=lambda j: j.version,
            ).version
            for r in revisions
            if r.release
        }
        missing = sum(
            lib.version in needed and not venvs.folder_for(lib.pins).exists() for lib in jaxlibs
        )
        if count := min(missing, at_most or missing):
            log.info(
                "Up to %d jaxlib%s to install: about %.1f GB to download, and %.1f GB on disk",
                *(count, "s" * (count > 1)),
                *(count * disk.DOWNLOAD_BYTES / 1e9, count * disk.INSTALLED_BYTES / 1e9),
            )
            disk.require_room_for(count)

    @functools.cached_property
    def working_code(self) -> Path:
        """The working tree's scan_impls, read once, so that an edit cannot split a run."""
        own = self._history.root / "scan_impls"
        folder = own if own.is_dir() else _JAXWATCH.parent / "scan_impls"
        return self._code_tree(sources.read_folder(folder))

    def _code_tree(self, scan_impls: sources.Files) -> Path:
        probe = sources.inside("jaxwatch/probe", sources.read_folder(_JAXWATCH / "probe"))
        files = {**probe, "jaxwatch/__init__.py": b"", **sources.inside("scan_impls", scan_impls)}
        return sources.importable_tree(files)

    def _build(self, revision: Revision, code: Path) -> Environment:
        catalog = self._history.catalog
        date = datetime.fromtimestamp(self._history.time(revision), UTC)
        if release := revision.release:
            files = sources.read_tar(catalog.sdist(release), f"jax-{release.version}/jax")
        else:
            files = self.read_folder(revision, "jax")
        bounds = pairing.read_bounds(files)
        if bounds.version > max(jaxlib.version for jaxlib in catalog.jaxlibs):
            catalog.refresh()
        jaxlib = pairing.choose_jaxlib(catalog.jaxlibs, bounds, None if release else date)
        pins = backends.pins_for(catalog, jaxlib)
        if not release:
            _stamp_version(files, f"{bounds.version}.dev0")
        tree = sources.importable_tree(sources.inside("jax", files))
        try:
            return _verified(pins, tree, code)
        except BrokenRevision:
            raised = None if release else self._raised_pins(revision, pins, date)
            if not raised:
                raise
            return _verified(pins | raised, tree, code)

    def _with_libraries(self, bare: Environment, revision: Revision) -> Environment:
        if not self._requirements:
            return bare
        jaxlib = Version(bare.pins["jaxlib"])
        later = [lib.date for lib in self._history.catalog.jaxlibs if lib.version > jaxlib]
        fixed = {"jax": str(revision.release.version if revision.release else jaxlib), **bare.pins}
        try:
            interpreter, versions = libraries.add(
                bare.interpreter, self._requirements, fixed, min(later, default=None)
            )
        except BrokenRevision as error:
            if not self._may_lack_libraries:
                raise
            log.warning("The cases that need a library will fail, because %s", error)
            return bare
        return dataclasses.replace(bare, interpreter=interpreter, libraries=versions)

    def _raised_pins(
        self, revision: Revision, pins: dict[str, str], date: datetime
    ) -> dict[str, str] | None:
        """The lowest versions that meet the commit's own minimums, if the usual ones do not."""
        git = self._history.git(revision.line)
        texts = [git.read(revision.commit, name) or "" for name in ("setup.py", "pyproject.toml")]
        floors = pairing.unmet_floors("\n".join(texts), pins)
        if not floors:
            return None
        wanted = [
            f"{name}{'==' if name == 'jaxlib' else '>='}{version}"
            for name, version in (pins | floors).items()
        ]
        return resolve(wanted, date + timedelta(days=1), "--resolution=lowest-direct")

    def read_folder(self, revision: Revision, folder: str) -> dict[str, bytes]:
        git = self._history.git(revision.line)
        try:
            if tree := git.folder_id(revision.commit, folder):
                return sources.read_tar(git.archive(tree))
        except GitError as error:
            raise JaxwatchError(
                f"Cannot read {folder}/ of commit {revision.label} in {git.path}: {error}\n"
                "If that is a partial clone, it must be able to reach its origin."
            ) from None
        raise BrokenRevision(f"it has no folder named {folder}")


def _verified(pins: dict[str, str], jax_tree: Path, code: Path) -> Environment:
    venv = venvs.install(pins)
    paths, expects = (str(jax_tree), str(code)), (str(jax_tree), pins["jaxlib"])
    interpreter = Interpreter(str(venv / "bin/python"), paths, expects)
    try:
        packages = venvs.verified_packages(venv, jax_tree, interpreter)
    except BrokenRevision as error:
        raise BrokenRevision(f"with jaxlib {pins['jaxlib']}, {error}") from None
    return Environment(interpreter, packages, jax_tree, pins)


def _stamp_version(files: dict[str, bytes], version: str) -> None:
    """Do what a build does. Otherwise `import jax` runs git, in whatever repository is above."""
    for name in pairing.VERSION_FILES:
        if name in files:
            files[name] = re.sub(
                rb"(?m)^(_release_version\b[^=\n]*=\s*)None",
                rb'\1"%s"' % version.encode(),
                files[name],
            )
