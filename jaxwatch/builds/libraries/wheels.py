"""Builds a library's own repository with its own build back end, from a commit or from the disk."""

import contextlib
import io
import logging
import shutil
import tarfile
import zipfile
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from jaxwatch.builds.git import Git, GitError
from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.libraries.declarations import Declaration
from jaxwatch.builds.libraries.folders import NOT_THE_LIBRARYS
from jaxwatch.builds.packages.pythons import find_python
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import cache_dir, new_folder, short_digest, write_whole
from jaxwatch.model import Checkout

log = logging.getLogger(__name__)

_SOURCE_FOLDER = "source"
# For back ends that would ask git, which the copy lacks.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)


@dataclass(frozen=True)
class Wheel:
    """A built library: its files, its version and what it depends on."""

    files: dict[str, bytes]
    version: str
    requires: list[Requirement]  # Without those of its extras.
    declaration: Declaration  # Where those come from.

    @property
    def packages(self) -> list[str]:
        tops = {name.partition("/")[0].removesuffix(".py") for name in self.files}
        return sorted(filter(str.isidentifier, tops))

    @property
    def libraries(self) -> tuple[str, ...]:
        return requirements.without_fixed(map(str, self.requires))

    def unmet_floor(self, jax: str) -> str | None:
        """Return the lowest jax that the library asks for, if this one is below that.

        Upper bounds are passed over: a JAX that the library has not met is the one to try.
        """
        bounds = (b for each in self.requires if each.name == "jax" for b in each.specifier)
        floors = (bound.version for bound in bounds if bound.operator in (">=", "~="))
        release = Version(Version(jax).base_version)
        return next((floor for floor in floors if release < Version(floor)), None)


def of(checkout: Checkout) -> Wheel:
    """Return the wheel of a checkout, built once. Raises BrokenRevision where it does not build."""
    git, commit = Git(checkout.folder), checkout.commit
    listing = _committed(git, commit) if commit else _on_disk(git)
    version = _last_tag(git, commit or "HEAD")
    folder = cache_dir() / "wheels" / short_digest(listing, version, _SOURCE_FOLDER)
    with contextlib.suppress(StopIteration, zipfile.BadZipFile):
        return _read(folder, checkout)
    shutil.rmtree(folder, ignore_errors=True)
    log.info("Building %s from %s", checkout.distribution, checkout.origin)
    with new_folder(folder) as draft:
        source = draft / _SOURCE_FOLDER
        if commit:
            export(git, commit, source)
        else:
            _copy(git.path, list(listing), source)
        if not any((source / name).exists() for name in ("pyproject.toml", "setup.py")):
            raise BrokenRevision("it has no pyproject.toml or setup.py")
        declaration = _declaration_in(draft, checkout)
        run_uv(
            *("build", "--wheel", "--python", find_python(), "-o", draft, source),
            declared=declaration.indexes,
            variables=dict.fromkeys(_VERSION_VARIABLES, version),
        )
        if not declaration.paths:  # Or else a dependency may lie in this same commit.
            project = tomli_w.dumps(requirements.project_in(source))
            shutil.rmtree(source)
            write_whole(source / "pyproject.toml", project)
    return _read(folder, checkout)


def _declaration_in(folder: Path, checkout: Checkout) -> Declaration:
    return Declaration.of(folder / _SOURCE_FOLDER / "pyproject.toml", home=checkout.folder)


def _committed(git: Git, commit: str) -> dict[str, str]:
    entries = (entry.split("\t", 1) for entry in git.text("ls-tree", "-z", commit).split("\0")[:-1])
    return {name: content for content, name in entries if name not in NOT_THE_LIBRARYS}


def _on_disk(git: Git) -> dict[str, str]:
    names = git.text("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    paths = {n: git.path / n for n in names if n.partition("/")[0] not in NOT_THE_LIBRARYS}
    stats = {name: path.stat() for name, path in sorted(paths.items()) if path.is_file()}
    return {name: f"{git.path} {stat.st_size} {stat.st_mtime_ns}" for name, stat in stats.items()}


def export(git: Git, commit: str, source: Path) -> None:
    """Write a commit's files to a folder."""
    archive = git.archive(git.text("rev-parse", f"{commit}:./"))
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if member.name.partition("/")[0] not in NOT_THE_LIBRARYS:
                with contextlib.suppress(tarfile.FilterError):  # A link that leads outside.
                    tar.extract(member, source, filter="data")


def _copy(root: Path, names: list[str], source: Path) -> None:
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, source / name)


def _last_tag(git: Git, commit: str) -> str:
    try:
        return str(Version(git.text("describe", "--tags", "--abbrev=0", commit)))
    except (GitError, InvalidVersion):  # As in a shallow checkout.
        return "0.0.0"


def _read(folder: Path, checkout: Checkout) -> Wheel:
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}
        about = next(name for name in files if name.endswith(".dist-info/METADATA"))
        distribution = PathDistribution(zipfile.Path(wheel, about).parent)  # type: ignore[arg-type]
        listed = map(Requirement, distribution.requires or [])
        needed = [each for each in listed if "extra" not in str(each.marker)]
        return Wheel(files, distribution.version, needed, _declaration_in(folder, checkout))
