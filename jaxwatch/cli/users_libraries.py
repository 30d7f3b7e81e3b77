"""Gives a user's code its libraries: from the options, its environment or the project around it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxwatch.builds.environments import DEFAULT_LIBRARY, Builds
from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.libraries.keeping import Kept
from jaxwatch.builds.libraries.listings import Listing, distribution_of
from jaxwatch.builds.revisions import outside
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Build, Line, Revision, library_in
from jaxwatch.workloads.imports import Imports

_LISTS = (".txt", ".in", ".toml", ".lock")
_BROUGHT_ALONG = (DEFAULT_LIBRARY, "jaxwatch", "google_benchmark")
_ASK_SECONDS = 60
_PRINT_MISSING = (
    "import importlib.util as u, sys; print(*(n for n in sys.argv[1:] if not u.find_spec(n)))"
)


class UsersLibraries:
    """The libraries of one command. `options` is what --with was given, in the folder `start`."""

    def __init__(self, imports: Imports, options: Sequence[str], start: Path) -> None:
        self._imports, self._start = imports, start
        self.firm: set[str] = set()  # The libraries that the user has chosen.
        lists = [text for text in options if text.endswith(_LISTS)]
        self._listings = [Listing.read(self._file(text)) for text in lists]
        self.overrides = self.of_one_side([text for text in options if text not in lists])

    def of_one_side(self, options: Sequence[str]) -> list[str]:
        """Check what --with-a or --with-b was given, and return the requirements."""
        found: list[str] = []
        for text in options:
            if text.endswith(".lock"):
                raise JaxwatchError(
                    f"{text} can serve only both sides. For one, write its versions to a file "
                    "with: uv export --no-emit-project -o requirements.txt"
                )
            if text.endswith(_LISTS):
                listed = self._imports.listed_in(Listing.read(self._file(text)))
                found += map(requirements.without_declarer, listed)
            else:
                found.append(requirements.from_option(text, self._start))
        self.firm.update(library_in(text) for text in found if library_in(text) != text)
        return found

    def requirements_of(
        self, path: Path, own: Sequence[str], library: Path | None
    ) -> tuple[str, ...]:
        """Return what the code at this path needs, given the libraries in its `own` metadata.

        `library` is the folder of the project that each build has anyway, if there is one.
        """
        named = set(map(library_in, (*self.overrides, *_BROUGHT_ALONG)))
        lacking = set(map(distribution_of, self._imports.packages)) - named
        if (lacking or self._imports.own) and not (own or self._listings):
            listing = Listing.around(path)
            is_needed = listing and (lacking or listing.package_among(self._imports.own))
            self._listings += [listing] if listing and is_needed else []
        listed = (
            text
            for each in self._listings
            for text in self._imports.listed_in(each, is_built=each.file.parent == library)
        )
        runner = ["pytest"] * ("pytest" in self._imports.required)
        return tuple(sorted({*own, *listed, *runner}))

    def keep_in(self, builds: Builds, revisions: Sequence[Revision]) -> None:
        """Have all builds keep the versions of the environment among these, or else the locked."""
        modules = sorted(m for m in self._imports.modules if m.split(".")[0] not in _BROUGHT_ALONG)
        environments = {each.commit: each for each in revisions if each.kind == "environment"}
        if len(environments) == 1:
            ((python, environment),) = environments.items()
            versions = outside.installation(python).distributions
            builds.keep(Kept(tuple(modules), versions, environment))
        elif all(each.line is not Line.PROJECT for each in revisions):  # A commit has its own.
            locked = {k: v for each in self._listings for k, v in each.locked.items()}
            builds.keep(Kept(tuple(modules), locked))

    def require_imports(self, builds: Builds, ends: Sequence[Build], name: str) -> None:
        """Raise, with all that is missing, unless each build has what the code surely imports."""
        required = sorted(self._imports.required.difference(_BROUGHT_ALONG))
        for build in sorted(ends, key=lambda each: each.revision.kind != "environment"):
            if missing := required and _missing_on(builds, build, required):
                raise missing_imports(name, missing, build)

    def moves(self, kept: Kept, builds: Sequence[Build]) -> Iterator[str]:
        """Say which of the user's libraries had to take another version."""
        told = set()
        for build in builds:
            ran_on = {**build.libraries, **(build.packages if kept.environment else {})}
            versions = {library_in(name): version for name, version in ran_on.items()}
            moved = ", ".join(
                f"{name} from {kept.versions[name]} to {version}"
                for name, version in versions.items()
                if name not in ("jax", "jaxlib", *self.firm) and " " not in version
                if kept.versions.get(name, version) != version
            )
            if moved and moved not in told and build.revision.kind != "environment":
                told.add(moved)
                yield f"To run on {build.label}, jaxwatch had to move {moved}."

    def _file(self, text: str) -> Path:
        if not (file := self._start / Path(text).expanduser()).is_file():
            raise JaxwatchError(f"--with {text}: there is no such file.")
        return file.resolve()


def missing_imports(name: str, modules: Sequence[str], build: Build) -> JaxwatchError:
    packages = list(map(distribution_of, modules))
    problem = f"{name} imports {', '.join(modules)}, which {build.label} lacks."
    if build.revision.kind == "environment":
        return JaxwatchError(
            f"{problem} Install {' '.join(packages)} in {build.label}, to which jaxwatch adds "
            "nothing."
        )
    return JaxwatchError(
        f"{problem} Add {' '.join(f'--with {each}' for each in packages)}, or list what it needs "
        "in pyproject.toml, requirements.txt or the file's inline script metadata."
    )


def _missing_on(builds: Builds, build: Build, modules: Sequence[str]) -> list[str]:
    interpreter = builds.install(build).interpreter
    return interpreter.run("-c", _PRINT_MISSING, *modules, timeout=_ASK_SECONDS).stdout.split()
