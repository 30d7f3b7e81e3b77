"""Finds the user's module behind a name such as `mypkg.train`, or behind a file in a package."""

import ast
from collections.abc import Sequence
from pathlib import Path

from jaxwatch.probe import case_text
from jaxwatch.probe.subjects import Module
from jaxwatch.workloads.fingerprint import imported_by


def module_named(name: str, folder: Path, arguments: Sequence[str] = ()) -> Module | None:
    """Return what `python -m` would run in this folder, or with its `src` on the path."""
    parts = name.split(".")
    for root in (folder, folder / "src") if all(parts) and Path(name).name == name else ():
        place = root.joinpath(*parts)
        for file in (place / "__main__.py", place.with_suffix(".py")):
            if file.is_file():
                return Module(str(file), str(folder), tuple(arguments), name, str(root))
    return None


def module_in(file: Path, folder: Path, arguments: Sequence[str]) -> Module | None:
    """Return a file as a module, if it imports from the package that it lies in."""
    (root, name), tree = case_text.module_of(file), case_text.parse(file)
    is_relative = any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))
    if root == file.parent and is_relative:  # A package needs no __init__.py.
        root, name = root.parent, f"{root.name}.{name}"
    if root != file.parent and (is_relative or name.partition(".")[0] in imported_by(tree)):
        return Module(str(file), str(folder), tuple(arguments), name, str(root))
    return None
