"""The libraries that a case asks for, by --with or by inline script metadata (PEP 723)."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jaxwatch.builds.releases.manifest import DEPENDENCIES
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.model import library_in

# These belong to the revision, whatever a script asks for.
FIXED = ("jax", "jaxlib", *map(library_in, DEPENDENCIES))
_FOLDER = re.compile(r"(?:[\w.-]+\s*@\s*)?(?:file:(?=\.))?(?P<path>[./~].*)")


def from_script(path: Path) -> list[str]:
    """A folder is left as it was written, for `located`."""
    lines = [line.rstrip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    if "# /// script" not in lines:
        return []
    start = lines.index("# /// script") + 1
    where = f"{path.name}, line {start}: the script metadata"
    if "# ///" not in lines[start:]:
        raise JaxwatchError(f"{where} does not end. Add a line '# ///'.")
    block = [re.sub(r"^# ?", "", line) for line in lines[start : lines.index("# ///", start)]]
    try:
        metadata = tomllib.loads("\n".join(block))
        if not isinstance(listed := metadata.get("dependencies", []), list):
            raise ValueError("dependencies is not a list")
        sources = metadata.get("tool", {}).get("uv", {}).get("sources", {})
        folders = {library_in(k): v["path"] for k, v in sources.items() if "path" in v}
        return [_checked(str(text), folders) for text in listed]
    except (ValueError, TypeError, AttributeError) as error:
        reason = str(error).partition("\n")[0]
        raise JaxwatchError(
            f"""{where} cannot be read ({reason}). Write: # dependencies = ["diffrax"]"""
        ) from None


def located(texts: Iterable[str], start: Path) -> tuple[str, ...]:
    """With each folder, which may be relative to `start`, as pip takes it."""
    return tuple(_of_folder(text, start) if is_folder(text) else text for text in texts)


def is_folder(text: str) -> bool:
    return text.startswith((".", "/", "~"))


def is_direct(text: str) -> bool:
    """Whether it names a place, and no version."""
    return bool(re.search(r"\b(file|https?|ssh):", text))


def folder_in(text: str) -> Path | None:
    address = re.search(r"(?<!\+)\bfile:\S+", text)
    return Path(url2pathname(urlsplit(address[0]).path)) if address else None


def code_in(folder: Path) -> str:
    """A digest of a local library, which changes with its code."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.py")}
    own = {
        n: p for n, p in paths.items() if not re.match(r"\.|(build|cases|venv)/", n) and p.is_file()
    }
    own |= {path.name: path for path in folder.glob("pyproject.toml")}
    return short_digest(sorted((name, path.read_bytes()) for name, path in own.items()))


def project_in(folder: Path) -> dict[str, Any]:
    """Its pyproject.toml, which is empty where it has none."""
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise JaxwatchError(f"Correct {path}, which is not TOML: {error}") from None


def name_in(project: Mapping[str, Any]) -> str | None:
    name = (project.get("project") or project.get("tool", {}).get("poetry", {})).get("name")
    return name if isinstance(name, str) else None


def from_option(text: str) -> str:
    """A requirement as pip takes it, or the folder of a local package."""
    if is_folder(text) or (text.endswith("/") and Path(text).is_dir()):
        return _of_folder(text, Path.cwd())
    try:
        name = canonicalize_name(Requirement(text).name)
    except InvalidRequirement:
        raise JaxwatchError(
            f"--with {text!r} is not a requirement, such as diffrax, equinox==0.13.0 or ./mylib."
        ) from None
    if name in FIXED:
        raise JaxwatchError(f"--with {text}: each revision brings its own {name}. Leave it out.")
    return text


def without_fixed(requirements: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(text for text in set(requirements) if library_in(text) not in FIXED))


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
