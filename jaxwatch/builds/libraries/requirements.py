"""Reads the libraries that a case asks for, by --with or by inline script metadata (PEP 723).

A requirement is a line as in pip's requirements.txt. Where a script says which index or repository
it comes from, a comment names that script: `mylib>=1 # /home/me/train.py`.
"""

import codecs
import contextlib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jaxwatch.builds.packages.index_settings import path_of
from jaxwatch.builds.releases.manifest import DEPENDENCIES
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import library_in

# These belong to the revision, whatever a script asks for.
FIXED = ("jax", "jaxlib", *map(library_in, DEPENDENCIES))
_COMMENT = " # "
_FOLDER = re.compile(r"(?:[\w.-]+\s*@\s*)?(?:file:(?=\.))?(?P<path>[./~].*)")


def metadata_of(script: Path) -> dict[str, Any]:
    """Return a script's inline metadata, which is empty where it has none."""
    lines = [line.rstrip() for line in script.read_text("utf-8-sig", "replace").splitlines()]
    if "# /// script" not in lines:
        return {}
    start = lines.index("# /// script") + 1
    where = f"{script.name}, line {start}: the script metadata"
    if "# ///" not in lines[start:]:
        raise JaxwatchError(f"{where} does not end. Add a line '# ///'.")
    block = [re.sub(r"^# ?", "", line) for line in lines[start : lines.index("# ///", start)]]
    try:
        _dependencies_in(metadata := tomllib.loads("\n".join(block)))
    except (ValueError, TypeError, AttributeError) as error:
        reason = str(error).partition("\n")[0]
        raise JaxwatchError(
            f"""{where} cannot be read ({reason}). Write: # dependencies = ["diffrax"]"""
        ) from None
    return metadata


def from_script(script: Path) -> list[str]:
    """Return what a script depends on. A folder is left as it was written, for `located`."""
    return _dependencies_in(metadata_of(script))


def in_file(file: Path) -> list[str]:
    """Return the requirements in a file of pip's. Raises ValueError at a faulty line."""
    found: list[str] = []
    for line, folder in _lines_in(file):
        text = re.sub(r"^(-e|--editable)[\s=]+|\s+--\w.*", "", line)
        if is_folder(text):
            found.append(_of_folder(re.sub(r"\[.*\]$", "", text), folder))
        elif not text.startswith("-"):
            found.append(text if is_direct(text) else str(Requirement(text)))
    return found


def indexes_in_file(file: Path) -> list[str]:
    """Return the addresses of the indexes that a file of pip's names."""
    options = (re.match(r"(?:-i|--(?:extra-)?index-url)[\s=]+(\S+)", t) for t, _ in _lines_in(file))
    return [option[1] for option in options if option]


def is_met(text: str, installed: Mapping[str, str]) -> bool:
    """Return whether a requirement is met by these versions. One that names a place never is."""
    if is_direct(text) or not (version := installed.get(library_in(text))):
        return False
    return Requirement(text).specifier.contains(version, prereleases=True)


def with_declarers(
    texts: Iterable[str], script: Path, others: Iterable[Path] = ()
) -> tuple[str, ...]:
    """Note on each of a script's requirements which file says where it comes from, if any does.

    That is the first file that lists it, since a case can borrow from `others`, or else the script.
    """
    listers: dict[str, Path] = {}
    declaring = set()
    for file in (script, *others):
        with contextlib.suppress(JaxwatchError):  # Reported where its dependencies are read.
            metadata = metadata_of(file)
            listers = dict.fromkeys(map(library_in, _dependencies_in(metadata)), file) | listers
            declaring |= {file} if metadata.get("tool", {}).get("uv") else set()
    files = {text: listers.get(library_in(text), script) for text in texts}
    return tuple(
        declared_by(text, file) if file in declaring else text for text, file in files.items()
    )


def declared_by(text: str, file: Path) -> str:
    return f"{text}{_COMMENT}{file.resolve()}"


def declarer_of(text: str) -> Path | None:
    return Path(text.partition(_COMMENT)[2]) if _COMMENT in text else None


def without_declarer(text: str) -> str:
    return text.partition(_COMMENT)[0]


def located(texts: Iterable[str], start: Path) -> tuple[str, ...]:
    """Return the requirements with each folder, which may be relative to `start`, as an address."""
    return tuple(_of_folder(text, start) if is_folder(text) else text for text in texts)


def is_folder(text: str) -> bool:
    return text.startswith((".", "/", "~"))


def is_direct(text: str) -> bool:
    """Return whether a requirement names a place, and no version."""
    return bool(re.search(r"\b(file|https?|ssh):", text))


def folder_in(text: str) -> Path | None:
    address = re.search(r"(?<!\+)\bfile:\S+", text)
    return path_of(address[0]) if address else None


def project_in(folder: Path) -> dict[str, Any]:
    """Return a folder's pyproject.toml, which is empty where it has none."""
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise JaxwatchError(f"Correct {path}, which is not TOML: {error}") from None


def name_in(project: Mapping[str, Any]) -> str | None:
    name = (project.get("project") or project.get("tool", {}).get("poetry", {})).get("name")
    return name if isinstance(name, str) else None


def from_option(text: str, start: Path | None = None) -> str:
    """Check what --with was given: a requirement, or the folder of a local package."""
    start = start or Path.cwd()
    if is_folder(text) or (text.endswith("/") and (start / text).is_dir()):
        return _of_folder(text, start)
    try:
        name = canonicalize_name(Requirement(text).name)
    except InvalidRequirement:
        raise JaxwatchError(
            f"--with {text!r} is not a requirement, such as diffrax, equinox==0.13.0 or ./mylib, "
            "or a file that lists some."
        ) from None
    if name in FIXED:
        raise JaxwatchError(f"--with {text}: each revision brings its own {name}. Leave it out.")
    return text


def without_fixed(requirements: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(text for text in set(requirements) if library_in(text) not in FIXED))


def _lines_in(file: Path) -> Iterator[tuple[str, Path]]:
    """Yield each line of a file of pip's and of those that it includes, with its folder."""
    content = file.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # From PowerShell.
    text = re.sub(r"\\\r?\n", " ", content.decode("utf-16" if is_wide else "utf-8-sig", "replace"))
    for line in (re.sub(r"(^|\s)#.*", "", each).strip() for each in text.splitlines()):
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            yield from _lines_in(file.parent / included[1])
        elif line:
            yield line, file.parent


def _dependencies_in(metadata: Mapping[str, Any]) -> list[str]:
    if not isinstance(listed := metadata.get("dependencies", []), list):
        raise ValueError("dependencies is not a list")
    # A library with a path is named by its folder, whose code is part of the benchmark's version.
    sources = metadata.get("tool", {}).get("uv", {}).get("sources", {})
    folders = {library_in(k): v["path"] for k, v in sources.items() if "path" in v}
    return [_checked(str(text), folders) for text in listed]


def _checked(text: str, folders: Mapping[str, str]) -> str:
    if named := _FOLDER.fullmatch(text):
        return named["path"]
    if folder := folders.get(library_in(text)):
        return folder if is_folder(folder) else f"./{folder}"
    return str(Requirement(text))


def _of_folder(text: str, start: Path) -> str:
    folder = (start / Path(text).expanduser()).resolve()
    if not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
        raise JaxwatchError(f"The library {text}: {folder} has no pyproject.toml or setup.py.")
    name = name_in(project_in(folder))
    return f"{name} @ {folder.as_uri()}" if name else folder.as_uri()
