"""Turns a build into an interpreter that runs it.

An environment has four parts, each cached by content and never changed: a virtual environment
for the jaxlib, a tree with `jax`, a tree with the checkouts and the probe, and a folder of
libraries. Nothing is ever installed over something else, so any number can run side by side.
"""

import contextlib
import functools
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from packaging.version import Version

from jaxwatch.builds.cache import code, disk, seals, venvs
from jaxwatch.builds.git import Git
from jaxwatch.builds.libraries import beside, declarations, installing, requirements, wheels
from jaxwatch.builds.libraries.keeping import Imported, Keeper, Kept
from jaxwatch.builds.packages.pythons import PYTHON_VERSION, NoPython
from jaxwatch.builds.releases import backends, pairing
from jaxwatch.builds.releases.catalog import resolve
from jaxwatch.builds.releases.manifest import Jaxlib
from jaxwatch.builds.revisions import nightlies, outside
from jaxwatch.builds.revisions.history import History, fork_point_in
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir
from jaxwatch.model import Build, Checkout, Line, Revision, library_in
from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.probe.caller.interpreter import Interpreter

log = logging.getLogger(__name__)

DEFAULT_LIBRARY = "scan_impls"
_JAXWATCH = Path(__file__).parents[1]
# The folder that holds the default library: in the wheel, or in the checkout.
_LIBRARIES = _JAXWATCH / "_library" if (_JAXWATCH / "_library").is_dir() else _JAXWATCH.parent


@dataclass(frozen=True)
class Environment:
    """A build that is installed."""

    build: Build  # With its versions.
    interpreter: Interpreter
    pins: dict[str, str]
    python: str = PYTHON_VERSION
    users_own: outside.Installation | None = None
    venv: Path | None = None  # jaxwatch's own, from which it has its jaxlib.

    @property
    def cuda(self) -> str | None:
        """The version of CUDA that it runs on, if any."""
        installed = self.users_own.distributions if self.users_own else self.pins
        return backends.cuda_among(installed, self.interpreter.conditions.backend).get("cuda")

    def has_the_same(self, package: Literal["jax", "jaxlib"], other: "Environment") -> bool:
        """Return whether a change between two builds cannot come from this package."""
        if package == "jaxlib" and self.cuda != other.cuda:
            return False
        if self.users_own or other.users_own:
            ours, theirs = (outside.code_digest(each._folder_of(package)) for each in (self, other))
            return ours == theirs
        if package == "jax":
            return self.interpreter.paths[0] == other.interpreter.paths[0]
        return self.build.jaxlib == other.build.jaxlib

    def require_intact(self) -> None:
        """Raise if its folders are damaged. Call this before a failure is laid on the build."""
        folders = map(Path, self.interpreter.paths + self.interpreter.libraries)
        ours = (folder for folder in folders if folder.is_relative_to(cache_dir()))
        seals.require_intact(*filter(None, [self.venv]), *ours)

    @property
    def site_packages(self) -> Path:
        assert self.venv
        return self.venv / f"lib/python{self.python}/site-packages"

    def _folder_of(self, package: str) -> Path:
        if self.users_own:
            return self.users_own.jax if package == "jax" else self.users_own.jaxlib
        if package == "jax":
            return Path(self.interpreter.paths[0], "jax")
        return self.site_packages / "jaxlib"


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
        self.library = library or Checkout(own if own.is_dir() else _LIBRARIES / own.name)
        self.history, self._pinned_jax = history, pinned_jax
        self.conditions = conditions or Conditions.chosen()
        self.kept = Kept()
        self._installed: dict[Build, Environment | BrokenRevision] = {}
        # Read once, so that an edit cannot split a run.
        self._wheel = functools.cache(wheels.of)
        self._code_tree = functools.cache(
            functools.partial(code.tree_of_checkouts, wheel_of=self._wheel)
        )
        self._without_libraries = functools.cache(self._with_jax_and_checkouts)
        self._jax_tree = functools.cache(functools.partial(code.tree_of_jax, history))

    def keep(self, kept: Kept) -> None:
        """From now on, give every build these libraries of the user's, in their versions."""
        if kept != self.kept:
            self.kept = kept
            self._installed.clear()

    def of(self, revision: Revision) -> Build:
        """Return a revision's build: a JAX with the library, or the library on the pinned JAX."""
        if revision.line is not Line.PROJECT:
            return Build(revision, checkouts=(self.library,))
        if not self._pinned_jax:
            raise JaxwatchError('asv.conf.json needs a release for "pinned_jax", such as "0.12.2".')
        folder = self.history.root / ("" if self.library.distribution else self.library.folder.name)
        checkout = Checkout(folder, revision.commit, self.library.distribution)
        return Build(revision, self.history.resolve(f"jax-v{self._pinned_jax}"), None, (checkout,))

    def paths_of(self, line: Line) -> tuple[str, ...]:
        """Return the paths that a build needs of a commit. The first is the code itself."""
        if line is Line.PROJECT:
            return ("" if self.library.distribution else self.library.folder.name,)
        return ("jax", "setup.py", "pyproject.toml")

    @property
    def working_code(self) -> Path:
        """A folder with the probe, and with the library unless that would have to be built."""
        return self._code_tree(() if self.library.distribution else (self.library,))

    def install(self, build: Build) -> Environment:
        """Return an environment that runs the build, and install what it still lacks.

        Raises BrokenRevision if the build is at fault, and JaxwatchError otherwise.
        """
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

    def target_of(self, build: Build) -> installing.Target:
        """Return what the version of a library is chosen by, for this build."""
        return self._target(self.install(build), build)

    def on_one_cuda(self, builds: Sequence[Build]) -> list[Build]:
        """Return these builds on the CUDA of a user's environment among them, if they have it."""
        owns = [self.install(each) for each in builds if each.revision.kind == "environment"]
        if not (cuda := next((each.cuda for each in owns if each.cuda), None)):
            return list(builds)
        major = Version(cuda).major
        aligned = (
            b if b.revision.kind == "environment" else replace(b, cuda=major) for b in builds
        )
        return [self.install(build).build for build in aligned]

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
        """Install one part on top of the build without it, which other builds share."""
        if build.settings:
            under = self.install(replace(build, settings=()))
            interpreter = replace(under.interpreter, settings=dict(build.settings))
            build = replace(under.build, settings=build.settings)
            return replace(under, build=build, interpreter=interpreter)
        if build.revision.kind == "environment":
            return self._as_it_is(build)
        if self.kept.environment and (found := self._in_users_environment(build)):
            return found
        if build.jaxlib_of:
            under = self.install(replace(build, jaxlib_of=None))
            build = replace(under.build, jaxlib_of=build.jaxlib_of)
            return self._on_other_jaxlib(build, under.interpreter)
        under = self._without_libraries(replace(build, requirements=(), overrides=()))
        return self._with_libraries(under, build)

    def _on_other_jaxlib(self, build: Build, interpreter: Interpreter) -> Environment:
        assert build.jaxlib_of
        other = self._without_libraries(
            Build(build.jaxlib_of, python=build.python, cuda=build.cuda)
        )
        interpreter = replace(interpreter, conditions=other.interpreter.conditions)
        return _verified(build, other.pins, other.python, interpreter)

    def _as_it_is(self, build: Build) -> Environment:
        """Return a user's environment, whose libraries are its own too."""
        python, code = build.revision.commit, self._code_tree(build.checkouts)
        found = outside.installation(python)
        interpreter = _on_users_python(self._with_paths(code, code), python)
        packages = venvs.identify(interpreter) | {"python": found.python}
        packages |= backends.cuda_among(found.distributions, self.conditions.backend)
        libraries = self._imported_in(build.revision, build).versions
        build = replace(build, packages=packages, libraries=libraries)
        return Environment(build, interpreter, {}, found.python, found)

    def _imported_in(self, environment: Revision, build: Build) -> Imported:
        python, code = environment.commit, self._code_tree(build.checkouts)
        interpreter = _on_users_python(self._with_paths(code, code), python)
        state = sorted(outside.installation(python).distributions.items())
        return Imported.of(self.kept.modules, interpreter, state)

    def _in_users_environment(self, build: Build) -> Environment | None:
        """Return the user's environment with this build's JAX. None if its Python cannot run it."""
        assert self.kept.environment
        python = self.kept.environment.commit
        users = outside.installation(python)
        if build.python not in (None, users.python):
            return None
        bare = replace(build, requirements=(), overrides=(), python=users.python)
        try:
            under = self._without_libraries(replace(bare, jaxlib_of=None))
        except (BrokenRevision, venvs.LacksWheels, NoPython):
            return None
        if build.jaxlib_of:
            under = self._on_other_jaxlib(bare, under.interpreter)
        base, target = _on_users_python(under.interpreter, python), self._target(under, build)
        for folder in beside.folders_to_try(
            under.site_packages, under.pins, target.fixed["jax"], users.distributions
        ):
            interpreter = replace(base, libraries=(str(folder), *base.libraries))
            with contextlib.suppress(BrokenRevision):
                packages = {**under.build.packages, **venvs.identify(interpreter)}
                packages["python"] = users.python
                break
        else:
            return None
        under = replace(under, build=replace(bare, packages=packages), interpreter=interpreter)
        return self._with_libraries(under, build, users.distributions)

    def _with_jax_and_checkouts(self, build: Build) -> Environment:
        """Install a build without its libraries, on the first jaxlib on which its jax runs."""
        revision = build.pinned_jax or build.revision
        if revision.kind == "nightly" and self.conditions.backend != "cpu":
            raise JaxwatchError(
                "A nightly is installed for the CPU only. Install it with its plug-in in an "
                "environment of your own, and name that."
            )
        checkouts, jax = self._code_tree(build.checkouts), self._jax_tree(revision)
        failure = None
        for jaxlib, pins in self._jaxlibs_to_try(revision, jax, build.cuda):
            try:
                python = build.python or jaxlib.python
                return _verified(build, pins, python, self._with_paths(jax, checkouts))
            except (BrokenRevision, venvs.LacksWheels) as error:
                failure = error
        assert failure
        raise failure

    def _with_paths(self, jax: Path, checkouts: Path) -> Interpreter:
        """An interpreter that still lacks its Python. It ignores the flags of the shell."""
        conditions = replace(self.conditions, inherited=())
        return Interpreter("", (str(jax), str(checkouts)), conditions=conditions)

    def _jaxlibs_to_try(
        self, revision: Revision, jax: Path, cuda: int | None
    ) -> Iterator[tuple[Jaxlib, dict[str, str]]]:
        """Yield the revision's jaxlib with its pins, and then any newer pins that it may need."""
        catalog = self.history.catalog
        if revision.outside and revision.kind == "nightly":
            found = nightlies.jaxlibs_for(catalog, revision.outside.version)
            yield from ((jaxlib, jaxlib.pins) for jaxlib in found)
            return
        bounds = pairing.bounds_in(jax / "jax")
        if bounds.version > max(jaxlib.version for jaxlib in catalog.jaxlibs):
            catalog.refresh()
        if revision.release:
            jaxlib = pairing.choose_jaxlib(catalog.jaxlibs, bounds, None)
            yield jaxlib, backends.pins_for(catalog, jaxlib, self.conditions.backend, cuda)
            return
        git = Git(Path(revision.commit)) if revision.outside else self.history.git(revision.line)
        commit = "HEAD" if revision.outside else revision.commit
        # A branch that was written today must not get a newer jaxlib than what it starts from.
        date = datetime.fromtimestamp(git.commit_time(fork_point_in(git, commit)), UTC)
        jaxlib = pairing.choose_jaxlib(catalog.jaxlibs, bounds, date)
        yield jaxlib, (pins := backends.pins_for(catalog, jaxlib, self.conditions.backend, cuda))
        # The commit's own minimums may be above the usual versions. Then the lowest that do.
        texts = [git.read(commit, name) or "" for name in ("setup.py", "pyproject.toml")]
        if floors := pairing.unmet_floors("\n".join(texts), pins):
            wanted = [
                f"{name}{'==' if name == 'jaxlib' else '>='}{version}"
                for name, version in (pins | floors).items()
            ]
            raised = resolve(wanted, date + timedelta(days=1), "--resolution=lowest-direct")
            yield jaxlib, pins | raised

    def _with_libraries(
        self, under: Environment, build: Build, installed: Mapping[str, str] | None = None
    ) -> Environment:
        """Add what the workload, the options and the checkouts ask for.

        Where it runs in the user's environment, that has `installed` all but the options' choice.
        """
        built = {each: self._wheel(each) for each in build.checkouts if each.distribution}
        own = {}
        for checkout, wheel in built.items():
            own[checkout.distribution] = f"{wheel.version} from {checkout.origin}"
            if floor := wheel.unmet_floor(under.build.packages["jax"]):
                advice = ', so raise "pinned_jax"' * bool(build.pinned_jax)
                raise BrokenRevision(f"{checkout.distribution} needs jax>={floor}{advice}")
        asked = {*map(requirements.without_declarer, build.requirements)}
        asked |= {text for wheel in built.values() for text in wheel.libraries}
        unmovable = set(own)
        if environment := self.kept.environment:
            places = outside.installation(environment.commit).places
            there = self._imported_in(environment, build)
            unmovable |= {*places, *there.culprits()}
            again = {f"{n} @ {places[n]}" if n in places else n for n in there.versions}
            # On another Python it takes what is loaded there, and what a project lists of the rest.
            rest = self.kept.versions.keys() - there.versions.keys()
            asked = set() if installed else again | {t for t in asked if library_in(t) in rest}
        settled = {*own, *map(library_in, build.overrides)}
        wanted = sorted({*build.overrides, *(t for t in asked if library_in(t) not in settled)})
        declared = [wheel.declaration for wheel in built.values()]
        declared += declarations.behind(build.requirements, wanted)
        libraries, target = installing.Libraries(wanted, declared), self._target(under, build)
        interpreter, versions = under.interpreter, dict[str, str]()
        if self.kept.versions:
            firm = {library_in(text) for text in build.overrides if library_in(text) != text}
            keeper = Keeper(self.kept, target, interpreter, installed or {}, unmovable)
            interpreter, versions = keeper.add(libraries, firm)
        elif wanted:
            interpreter, versions = installing.add(interpreter, libraries, target)
        build = replace(build, packages=under.build.packages, libraries=versions | own)
        return replace(under, build=build, interpreter=interpreter)

    def _target(self, under: Environment, build: Build) -> installing.Target:
        # A nightly is on no index that has libraries, so the release before it stands for it.
        released = (lib.version for lib in self.history.catalog.jaxlibs)
        jaxlib = max(version for version in released if version <= Version(under.pins["jaxlib"]))
        later = [lib.date for lib in self.history.catalog.jaxlibs if lib.version > jaxlib]
        fixed = {"jax": str((build.pinned_jax or build.revision).release or jaxlib), **under.pins}
        fixed["jaxlib"] = str(jaxlib)
        return installing.Target(fixed, min(later, default=None), under.python)


def _on_users_python(base: Interpreter, python: str) -> Interpreter:
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    own, variables = tuple(map(os.path.abspath, inherited)), outside.python_variables(python)
    return replace(base, executable=python, libraries=own, python_variables=variables)


def _verified(build: Build, pins: dict[str, str], python: str, base: Interpreter) -> Environment:
    """Install the pins, and show that the jax in the first of `base.paths` runs on them."""
    venv, jax_tree = venvs.install(pins, python), base.paths[0]
    interpreter = replace(
        base, executable=str(venv / "bin/python"), expects=(jax_tree, pins["jaxlib"])
    )
    try:
        packages = venvs.verified_packages(venv, Path(jax_tree), interpreter)
    except BrokenRevision as error:
        seals.require_intact(venv, *map(Path, base.paths + base.libraries))
        raise BrokenRevision(f"with jaxlib {pins['jaxlib']}, {error}") from None
    packages |= {} if python == PYTHON_VERSION else {"python": python}
    packages |= backends.cuda_among(pins, base.conditions.backend) if build.cuda else {}
    return Environment(replace(build, packages=packages), interpreter, pins, python, venv=venv)
