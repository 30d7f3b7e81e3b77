"""Installs libraries beside JAX, each at a version that fits it. They never move jax or numpy.

A library's stated bounds on jax are seldom right, so the choice goes by date: the newest version
from the time when that JAX was current. It is kept only if it imports.
"""

import dataclasses
import importlib.metadata
import json
import logging
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import tomli_w

from jaxwatch.builds.cache import seals, trees, venvs
from jaxwatch.builds.libraries import folders, requirements
from jaxwatch.builds.libraries.declarations import Declaration
from jaxwatch.builds.packages import index_settings
from jaxwatch.builds.packages.index import NoUploadTimes
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import cache_dir, new_folder, short_digest
from jaxwatch.model import library_in
from jaxwatch.probe.caller.interpreter import Interpreter

log = logging.getLogger(__name__)

_VERSIONS_FILE = "versions.json"


@dataclasses.dataclass(frozen=True)
class Libraries:
    """What is to be installed, and where from."""

    wanted: Sequence[str]
    declarations: Sequence[Declaration]

    @property
    def indexes(self) -> list[index_settings.Index]:
        return [index for each in self.declarations for index in each.indexes]

    @property
    def local_paths(self) -> list[Path]:
        named = filter(None, map(requirements.folder_in, self.wanted))
        declared = (path for each in self.declarations for path in each.paths)
        return folders.with_local_dependencies([*named, *declared])

    def __str__(self) -> str:
        return index_settings.hide_passwords(", ".join(self.wanted))


@dataclasses.dataclass(frozen=True)
class Target:
    """The JAX that libraries are installed for."""

    fixed: Mapping[str, str]  # The versions of jax and its dependencies.
    superseded: datetime | None  # When the next jaxlib came out.
    python: str


def add(
    interpreter: Interpreter, libraries: Libraries, target: Target
) -> tuple[Interpreter, dict[str, str]]:
    """Return an interpreter that has these libraries too, and the versions that were chosen."""
    fixed, superseded, python = target.fixed, target.superseded, target.python
    folder, options = _folder_for(libraries, sorted(fixed.items()), superseded, python)
    failure: Exception | None = None
    for cut_off in dict.fromkeys([superseded, None]):
        try:
            if not folder.exists():
                log.info("Installing %s for jax %s", libraries, fixed["jax"])
                with new_folder(folder) as draft:
                    pins = _choose_versions(libraries, interpreter, fixed, cut_off)
                    _install(draft, libraries, interpreter, fixed, pins, options)
                    write_metadata_of_jax(draft, fixed["jax"])
                    trees.compile_folder(draft, python=python)
                    _vouch_for(draft, interpreter, libraries.wanted)
        except NoUploadTimes as error:
            log.warning("%s Going on with the newest %s.", error, libraries)
        except BrokenRevision as error:
            failure = error
        else:
            versions = json.loads((folder / _VERSIONS_FILE).read_text())
            return _with_path(interpreter, folder), versions
    raise BrokenRevision(f"no {libraries} fits jax {fixed['jax']}: {failure}")


def add_in_front(
    interpreter: Interpreter,
    libraries: Libraries,
    target: Target,
    installed: Mapping[str, str],
    preferred: Mapping[str, str],
) -> tuple[Interpreter, dict[str, str]]:
    """Return an interpreter in which these libraries take the place of any that it has `installed`.

    Each package gets its `preferred` version where it can. No date applies, and no bound on jax.
    """
    fixed = sorted({*requirements.FIXED, *target.fixed})
    choice = sorted(installed.items()), sorted(preferred.items())
    folder, options = _folder_for(libraries, choice, target.fixed["jax"], target.python)
    if not folder.exists():
        log.info("Installing %s for jax %s", libraries, target.fixed["jax"])
        with new_folder(folder) as draft, tempfile.TemporaryDirectory() as scratch:
            # uv keeps the versions that it finds in the file which it is about to write.
            earlier = "\n".join(f"{name}=={version}" for name, version in preferred.items())
            (chosen := Path(scratch, "chosen.txt")).write_text(earlier)
            (excludes := Path(scratch, "excludes.txt")).write_text("\n".join(fixed))
            limits = ("--no-annotate", f"--output-file={chosen}", f"--excludes={excludes}")
            _ask_uv("compile", libraries, interpreter, [], *limits)
            pins = re.findall(r"(?m)^\S+==\S+", chosen.read_text("utf-8"))
            there = [library_in(pin) for pin in pins if requirements.is_met(pin, installed)]
            _install(draft, libraries, interpreter, [*fixed, *there], pins, options)
            write_metadata_of_jax(draft, target.fixed["jax"])
            if "PYTHONPYCACHEPREFIX" not in interpreter.python_variables:  # Or it would go unused.
                trees.compile_folder(draft, python=target.python)
            seals.seal(draft)
    found = importlib.metadata.distributions(path=[str(folder)])
    versions = {library_in(each.name): each.version for each in found if each.name != "jax"}
    first = (str(folder), *interpreter.libraries)
    return dataclasses.replace(interpreter, libraries=first), dict(sorted(versions.items()))


def write_metadata_of_jax(folder: Path, version: str) -> None:
    """Some libraries ask for jax's metadata, which a bare source tree lacks."""
    metadata = folder / f"jax-{version}.dist-info/METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: jax\nVersion: {version}\n")


def _folder_for(libraries: Libraries, *choice: object) -> tuple[Path, list[str]]:
    """Return where libraries that were chosen in this way are kept, and uv's options to fill it."""
    indexes = index_settings.settings_for_uv(libraries.indexes)["index"]
    key = short_digest(
        *(libraries.wanted, libraries.declarations, *choice),
        index_settings.hide_passwords(repr(indexes)),  # A token may change by the hour.
        folders.digest_of_all_files(libraries.local_paths),
    )
    folder = cache_dir() / "libraries" / key
    if seals.remove_if_damaged(folder):
        return folder, ["--no-cache"]
    # uv would reuse its last build of a local folder, although a file there has changed.
    return folder, ["--refresh"] if libraries.local_paths else []


def _choose_versions(
    libraries: Libraries,
    interpreter: Interpreter,
    fixed: Mapping[str, str],
    cut_off: datetime | None,
) -> list[str]:
    """Return NAME==VERSION for each package from an index that the libraries need."""
    options = []
    if cut_off:
        options = [f"--exclude-newer={cut_off.isoformat()}"]
        options += [f"--exclude-newer-package={n}=false" for n in _private(libraries, interpreter)]
    pins = [f"{name}=={version}" for name, version in fixed.items()]
    chosen = _ask_uv("compile", libraries, interpreter, pins, "--no-annotate", *options)
    return re.findall(r"(?m)^\S+==\S+", chosen)


def _private(libraries: Libraries, interpreter: Interpreter) -> list[str]:
    """Return the packages that come from another index than jax does.

    No date applies to them. Such an index seldom gives one, and without its files a stranger's
    package of the same name could be chosen.
    """
    if not libraries.indexes and len(index_settings.settings_for_uv()["index"]) == 1:
        return []
    options = ("--no-annotate", "--emit-index-annotation")
    chosen = _ask_uv("compile", libraries, interpreter, ["jax"], *options)
    index_of = dict(re.findall(r"(?m)^(\S+)==.*\n\s+# from (.*)", chosen))
    return [name for name, index in index_of.items() if index != index_of.get("jax")]


def _install(
    folder: Path,
    libraries: Libraries,
    interpreter: Interpreter,
    left_out: Iterable[str],
    pins: Sequence[str],
    options: Sequence[str],
) -> None:
    """Fill the folder. uv is asked as before, since a pin alone has lost its index."""
    with tempfile.TemporaryDirectory() as scratch:
        (constraints := Path(scratch, "constraints.txt")).write_text("\n".join(pins))
        (excludes := Path(scratch, "excludes.txt")).write_text("\n".join(left_out))
        limits = ("--constraints", str(constraints), "--excludes", str(excludes))
        target = ("--target", str(folder), "--no-editable")
        _ask_uv("install", libraries, interpreter, [], *target, *limits, *options)


def _ask_uv(
    command: str,
    libraries: Libraries,
    interpreter: Interpreter,
    also_wanted: Sequence[str],
    *options: str,
) -> str:
    """Run `uv pip COMMAND` on the libraries, with each declaration as a project of its own."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        folders.fresh_build(libraries.local_paths) as variables,
    ):
        files = ["-"]
        for number, declaration in enumerate(libraries.declarations):
            (project := Path(scratch, str(number), "pyproject.toml")).parent.mkdir()
            project.write_text(tomli_w.dumps(declaration.project_for(libraries.wanted)), "utf-8")
            files.append(str(project))
        return run_uv(
            *("pip", command, "--python", interpreter.executable, *options),
            *(f"--no-sources-package={name}" for name in requirements.FIXED),
            *(files if command == "compile" else (f"--requirements={file}" for file in files)),
            stdin="\n".join([*libraries.wanted, *also_wanted]),
            declared=libraries.indexes,
            variables=variables,
        )


def _vouch_for(folder: Path, interpreter: Interpreter, wanted: Sequence[str]) -> None:
    """Import the libraries, note their versions, and seal the folder."""
    named = [re.split(r"[^\w.-]", text)[0] for text in wanted]
    # One from a folder goes by its own name, which only installing it has shown.
    named += [path.parent.name.partition("-")[0] for path in folder.glob("*/direct_url.json")]
    trial = ("-m", "jaxwatch.probe.measuring.import_libraries", str(folder), *named)
    (folder / _VERSIONS_FILE).write_text(venvs.run_trial(_with_path(interpreter, folder), *trial))
    seals.seal(folder)


def _with_path(interpreter: Interpreter, folder: Path) -> Interpreter:
    return dataclasses.replace(interpreter, libraries=(*interpreter.libraries, str(folder)))
