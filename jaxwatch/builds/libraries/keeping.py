"""Keeps the versions of the libraries that a user has, in an environment or a project's lock.

A library that cannot be imported on another JAX moves, to the nearest version that can.
"""

import bisect
import json
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from jaxwatch.builds.libraries import installing, requirements
from jaxwatch.builds.libraries.installing import Libraries, Target
from jaxwatch.builds.packages import index
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import cache_dir, short_digest, write_whole
from jaxwatch.model import Revision
from jaxwatch.probe.caller.interpreter import Interpreter, describe_exit
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.probe.sandbox.run import Access

log = logging.getLogger(__name__)

_IMPORT_SECONDS = 300
_MOST_MOVES = 8


@dataclass(frozen=True)
class Kept:
    """The libraries of the user's that every build of one command is to have."""

    modules: tuple[str, ...] = ()  # What the measured code imports of them.
    versions: Mapping[str, str] = field(default_factory=dict)  # By name.
    environment: Revision | None = None  # Where they are installed, unless they are only listed.
    # By JAX's version and a library's name: where it had to move. Other builds try that first.
    moved: dict[tuple[str, str], Version] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Imported:
    """What came of importing some modules in one interpreter."""

    versions: dict[str, str]  # Of each library that was loaded, without those that JAX brings.
    failures: dict[
        str, dict[str, Any]
    ]  # By module: the `reason`, and the libraries gone `through`.

    @classmethod
    def of(cls, modules: Collection[str], interpreter: Interpreter, state: object) -> "Imported":
        """Try it, once for each `state` of what is installed outside jaxwatch's own folders."""
        if not modules:
            return cls({}, {})
        place = interpreter.executable, interpreter.paths, interpreter.libraries
        note = cache_dir() / "libraries" / f"{short_digest(modules, place, state)}.json"
        try:
            found = json.loads(note.read_bytes())
        except (OSError, ValueError):
            found = _try_imports(modules, interpreter)
            write_whole(note, json.dumps(found))
        own = (*requirements.FIXED, "jaxwatch")
        return cls({k: v for k, v in found["versions"].items() if k not in own}, found["failures"])

    def culprits(self) -> dict[str, str]:
        """Return each library whose own code failed, with the reason."""
        found = {}
        for failure in self.failures.values():
            if through := [name for name in failure["through"] if name in self.versions]:
                found[through[-1]] = failure["reason"]
        return found


@dataclass
class Keeper:
    """Makes the kept libraries importable on one JAX."""

    kept: Kept
    target: Target
    interpreter: Interpreter
    installed: Mapping[str, str]  # The libraries that the interpreter has by itself.
    unmovable: Collection[str]  # Those from a folder, and those that fail on the user's JAX too.

    def add(
        self, libraries: Libraries, firm: Collection[str]
    ) -> tuple[Interpreter, dict[str, str]]:
        """Return an interpreter that has these libraries too, and the versions that it loads.

        Raises BrokenRevision if one of the `firm` ones, whose version was asked for, fails.
        """
        lacking = [t for t in libraries.wanted if not requirements.is_met(t, self.installed)]
        self.interpreter, added = self._with(replace(libraries, wanted=lacking))
        self.installed = {**self.installed, **added}
        moves: dict[str, Version] = {}
        passed_over = set(self.unmovable)
        for _ in range(_MOST_MOVES):
            culprits = self._attempt(moves)[1].culprits()
            if not (name := next((each for each in culprits if each not in passed_over), None)):
                break
            if name in firm:
                jax = self.target.fixed["jax"]
                raise BrokenRevision(f"no {libraries} fits jax {jax}: {culprits[name]}")
            if version := self._nearest_that_imports(name, moves):
                moves[name] = version
            else:  # Then the run fails, and says why.
                passed_over.add(name)
        interpreter, imported = self._attempt(moves)
        return interpreter, added | imported.versions

    def _with(self, libraries: Libraries) -> tuple[Interpreter, dict[str, str]]:
        if not libraries.wanted:
            return self.interpreter, {}
        preferred = {**self.kept.versions, **self.installed}
        return installing.add_in_front(
            self.interpreter, libraries, self.target, self.installed, preferred
        )

    def _attempt(self, moves: Mapping[str, Version]) -> tuple[Interpreter, Imported]:
        pins = [f"{name}=={version}" for name, version in sorted(moves.items())]
        interpreter = self._with(Libraries(pins, ()))[0]
        state = sorted(self.installed.items())
        return interpreter, Imported.of(self.kept.modules, interpreter, state)

    def _nearest_that_imports(self, name: str, moves: Mapping[str, Version]) -> Version | None:
        def imports(version: Version) -> bool:
            try:
                return name not in self._attempt({**moves, name: version})[1].culprits()
            except BrokenRevision:
                return False

        current = moves.get(name) or Version(self.installed[name])
        key = self.target.fixed["jax"], name
        if (known := self.kept.moved.get(key)) and known != current and imports(known):
            return known
        log.info("%s %s does not import on jax %s", name, current, key[0])
        if found := nearest_version(name, current, self.target, imports):
            self.kept.moved[key] = found
        return found


def nearest_version(
    name: str, current: Version, target: Target, works: Callable[[Version], bool]
) -> Version | None:
    """Search by halving: towards the version of this JAX's own day, and then on to the newest."""
    try:
        files = [each for each in index.list_files(name) if _could_serve(each, target.python)]
    except index.IndexUnreachable:  # As for a library that is on no index.
        return None
    end, versions = target.superseded, sorted({each.version for each in files})
    early = (f.version for f in files if not (end and f.uploaded) or f.uploaded < end)
    of_its_day = max(early, default=current)
    for span in (
        [each for each in reversed(versions) if of_its_day <= each < current],
        [each for each in versions if current < each <= of_its_day],
        [each for each in versions if max(current, of_its_day) < each],
    ):
        if span and works(span[-1]):
            return span[bisect.bisect_left(span, True, hi=len(span) - 1, key=works)]
    return None


def _could_serve(file: index.IndexFile, python: str) -> bool:
    try:
        pythons = SpecifierSet(file.requires_python or "")
    except InvalidSpecifier:
        return False
    return not file.yanked and f"{python}.99" in pythons


def _try_imports(modules: Collection[str], interpreter: Interpreter) -> dict[str, Any]:
    command = ("-m", "jaxwatch.probe.measuring.try_imports", *modules)
    try:
        done = interpreter.run_users_code(*command, timeout=_IMPORT_SECONDS, access=Access())
    except ProbeFailure as failure:
        raise BrokenRevision(f"its libraries cannot be imported: {failure}") from None
    if done.returncode:
        raise BrokenRevision(
            f"importing {', '.join(modules)}, the process {describe_exit(done.returncode)}"
        )
    return dict(json.loads(done.stdout.strip().rpartition("\n")[2]))
