"""Reads the libraries that a project lists: in uv.lock, pyproject.toml or requirements.txt."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement

from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.packages.pythons import PYTHON_VERSION
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import library_in
from jaxwatch.probe.case_text import DISTRIBUTIONS

_FILES = ("uv.lock", "pyproject.toml", "requirements.txt")
_FOR_A_DEVICE = re.compile(r"jax-(cuda|rocm|metal)|libtpu|nvidia-")  # Each revision has its own.
_FOR_TESTS = re.compile(r"test|bench")


@dataclass(frozen=True)
class Listing:
    """The libraries in one project's files."""

    file: Path  # It also says which indexes and sources they come from.
    always: list[str]
    groups: dict[str, list[str]] = field(default_factory=dict)  # And its extras, by name.
    locked: dict[str, str] = field(default_factory=dict)

    @classmethod
    def around(cls, path: Path) -> Self | None:
        """Read the nearest project that a file or a folder is part of, within its repository."""
        for folder in (path, *path.parents):
            if any((folder / name).is_file() for name in (*_FILES, "setup.py")):
                project, plain = cls.read(folder / "pyproject.toml"), folder / "requirements.txt"
                if project.always or not plain.is_file():
                    return project
                listed = cls.read(plain)  # Beside a pyproject.toml that only configures tools.
                return cls(plain, listed.always, project.groups | listed.groups, listed.locked)
            if (folder / ".git").exists() or folder == Path.home():
                break
        return None

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            if file.suffix in (".toml", ".lock"):
                return cls._of_project(file.parent)
            listed = requirements.in_file(file)
            others = (
                path for path in sorted(file.parent.glob("*requirements*.txt")) if path != file
            )
            groups = {p.stem: requirements.in_file(p) for p in others if _FOR_TESTS.search(p.stem)}
            return cls(file, listed, groups, _pins_among(listed))
        except (AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise JaxwatchError(
                f"The libraries in {file} cannot be read ({reason}). Correct it, or name another "
                "list of them with --with."
            ) from None

    @classmethod
    def _of_project(cls, folder: Path) -> Self:
        whole = requirements.project_in(folder)
        project, named = whole.get("project", {}), whole.get("dependency-groups", {})
        own = library_in(requirements.name_in(whole) or "")
        extras = project.get("optional-dependencies", {})

        def expanded(entries: Iterable[Any]) -> Iterator[str]:
            for entry in entries:
                if isinstance(entry, dict):
                    yield from expanded(named[entry["include-group"]])
                elif library_in(entry) == own:
                    yield from expanded(t for e in Requirement(entry).extras for t in extras[e])
                else:
                    yield str(Requirement(entry))

        groups = {f"[{name}]": entries for name, entries in extras.items()} | named
        groups["uv's dev"] = whole.get("tool", {}).get("uv", {}).get("dev-dependencies", [])
        always = list(expanded(project.get("dependencies", [])))
        listed = {name: list(expanded(entries)) for name, entries in groups.items()}
        return cls(folder / "pyproject.toml", always, listed, _pins_among(always) | _lock(folder))

    def needed_for(self, modules: Collection[str]) -> tuple[str, ...]:
        """Return its dependencies, with what the groups offer for these top-level modules.

        Tests also get the groups that are meant for them, since pytest loads plug-ins unasked.
        """
        wanted = set(map(distribution_of, modules))
        offered = [text for group in self.groups.values() for text in group]
        chosen = [*self.always, *(text for text in offered if library_in(text) in wanted)]
        if "pytest" in modules:
            meant = [t for name, g in self.groups.items() if _FOR_TESTS.search(name) for t in g]
            chosen += meant or next((g for g in self.groups.values() if _has_pytest(g)), [])
            chosen += [text for text in offered if library_in(text).startswith("pytest")]
        kept = requirements.without_fixed(t for t in chosen if not _FOR_A_DEVICE.match(t.lower()))
        return tuple(requirements.declared_by(text, self.file) for text in kept)

    def package_among(self, modules: Collection[str]) -> str | None:
        """Return the project itself as a requirement, if it can be built and has one of these."""
        folder = self.file.parent
        is_built = "build-system" in requirements.project_in(folder)
        places = (start / name for start in (folder, folder / "src") for name in modules)
        if (is_built or (folder / "setup.py").is_file()) and any(
            (place / "__init__.py").is_file() for place in places
        ):
            return requirements.located([str(folder)], folder)[0]
        return None


def distribution_of(module: str) -> str:
    """Return the name under which a top-level module is most likely installed."""
    return library_in(DISTRIBUTIONS.get(module, module))


def _has_pytest(texts: Iterable[str]) -> bool:
    return "pytest" in map(library_in, texts)


def _pins_among(texts: Iterable[str]) -> dict[str, str]:
    found = {}
    for text in texts:
        try:
            asked = Requirement(text)
        except InvalidRequirement:  # A bare address.
            continue
        exact = (b.version for b in asked.specifier if b.operator == "==" and "*" not in b.version)
        if (version := next(exact, None)) and _holds(str(asked.marker or "")):
            found[library_in(text)] = version
    return found


def _lock(folder: Path) -> dict[str, str]:
    """Return the version of each package from an index. A workspace has its lock further up."""
    for place in (folder, *folder.parents):
        if (file := place / "uv.lock").is_file():
            return {
                each["name"]: each["version"]
                for each in tomllib.loads(file.read_text("utf-8-sig")).get("package", [])
                if "registry" in each.get("source", {})
                if any(map(_holds, each.get("resolution-markers", [""])))
            }
        if (place / ".git").exists():
            break
    return {}


def _holds(marker: str) -> bool:
    python = {"python_version": PYTHON_VERSION, "python_full_version": f"{PYTHON_VERSION}.0"}
    return not marker or Marker(marker).evaluate(python)
