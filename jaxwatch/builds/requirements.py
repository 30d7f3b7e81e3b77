"""The libraries that a case asks for, by --with or by inline script metadata (PEP 723)."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jaxwatch.builds.manifest import DEPENDENCIES
from jaxwatch.errors import JaxwatchError

# These belong to the revision, whatever a script asks for.
FIXED = ("jax", "jaxlib", *DEPENDENCIES)


def from_script(path: Path) -> list[str]:
    lines = [line.rstrip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    if "# /// script" not in lines:
        return []
    start = lines.index("# /// script") + 1
    where = f"{path.name}, line {start}: the script metadata"
    if "# ///" not in lines[start:]:
        raise JaxwatchError(f"{where} does not end. Add a line '# ///'.")
    block = [re.sub(r"^# ?", "", line) for line in lines[start : lines.index("# ///", start)]]
    try:
        listed = tomllib.loads("\n".join(block)).get("dependencies", [])
        if not isinstance(listed, list):
            raise ValueError("dependencies is not a list")
        return [str(Requirement(str(text))) for text in listed]
    except ValueError as error:
        reason = str(error).partition("\n")[0]
        raise JaxwatchError(
            f"""{where} cannot be read ({reason}). Write: # dependencies = ["diffrax"]"""
        ) from None


def from_option(text: str) -> str:
    """A requirement as pip takes it, or the folder of a local package."""
    if text.startswith((".", "/", "~")) or (text.endswith("/") and Path(text).is_dir()):
        folder = Path(text).expanduser().resolve()
        if not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
            raise JaxwatchError(f"--with {text}: {folder} has no pyproject.toml or setup.py.")
        return folder.as_uri()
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
    return tuple(
        sorted(
            text
            for text in set(requirements)
            if text.startswith("file:") or canonicalize_name(Requirement(text).name) not in FIXED
        )
    )
