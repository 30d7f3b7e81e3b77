"""Finds the libraries that a user's code imports, without running it."""

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from jaxwatch.builds.libraries.listings import Listing
from jaxwatch.builds.libraries.requirements import FIXED
from jaxwatch.model import library_in
from jaxwatch.probe.case_text import runs_only_as_main


@dataclass
class Imports:
    """The modules that some code takes from libraries other than JAX and its dependencies."""

    folders: Sequence[Path]  # On its path. What they hold is the user's own, and is read too.
    modules: set[str] = field(default_factory=set)  # By their whole names, such as "flax.nnx".
    required: set[str] = field(default_factory=set)  # The packages without which it cannot start.
    own: set[str] = field(default_factory=set)  # The user's own packages and modules.
    _read: set[tuple[Path, bool]] = field(default_factory=set)
    _changes_its_path: bool = False

    @classmethod
    def of(cls, files: Iterable[Path], folders: Sequence[Path], code: Iterable[str] = ()) -> Self:
        """Read files, and further `code` such as a notebook's cells."""
        found = cls(folders)
        for file in files:
            found._read_code(file.read_bytes(), file.parent, is_sure=True, is_entry=True)
        for text in code:
            found._read_code(text, None, is_sure=True, is_entry=True)
        if found._changes_its_path:  # Then only running it shows what it finds.
            found.required.clear()
        return found

    @property
    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.modules}

    def listed_in(self, listing: Listing, is_built: bool = False) -> tuple[str, ...]:
        """Return what a project lists for this code, and the project itself if that is imported.

        A project brings its dependencies itself then, and also where each build `is_built` from it.
        """
        itself = None if is_built else listing.package_among(self.packages | self.own)
        listing = replace(listing, always=[]) if itself or is_built else listing
        return (*listing.needed_for(self.packages), *filter(None, [itself]))

    def _read_file(self, file: Path, is_sure: bool) -> None:
        if not {(file, is_sure), (file, True)} & self._read:
            self._read.add((file, is_sure))
            self._read_code(file.read_bytes(), file.parent, is_sure)

    def _read_code(
        self, code: str | bytes, folder: Path | None, is_sure: bool, is_entry: bool = False
    ) -> None:
        """Beyond the code that was named, only what runs on import counts."""
        try:
            tree = ast.parse(code)
        except (SyntaxError, ValueError):  # Its run will say where.
            return
        attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
        self._changes_its_path |= any(
            node.attr in ("path", "modules") and ast.unparse(node.value) == "sys"
            for node in attributes
        )
        for statement, is_at_top in _imports_in(tree.body, True):
            if not (is_at_top or is_entry):
                continue
            always_runs = is_sure and is_at_top
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    self._add(alias.name, (), self.folders, always_runs)
                continue
            members = [alias.name for alias in statement.names]
            if not statement.level:
                self._add(statement.module or "", members, self.folders, always_runs)
            elif folder:
                start = (folder, *folder.parents)[statement.level - 1 : statement.level]
                self._follow(statement.module or "", members, start, always_runs)

    def _add(
        self, module: str, members: Sequence[str], folders: Sequence[Path], is_sure: bool
    ) -> None:
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or library_in(top) in FIXED:
            return
        if self._follow(module, members, folders, is_sure):
            self.own.add(top)
        else:
            self.modules.add(module)
            self.required |= {top} if is_sure else set()

    def _follow(
        self, module: str, members: Sequence[str], folders: Sequence[Path], is_sure: bool
    ) -> bool:
        """Read a module of the user's own, and return whether it is one."""
        parts, was_found = module.split("."), False
        for folder in folders:
            places = [folder.joinpath(*parts[: count + 1]) for count in range(len(parts))]
            places += [places[-1] / member for member in members]
            files = (f for place in places for f in (place / "__init__.py", Path(f"{place}.py")))
            for file in filter(Path.is_file, files):
                self._read_file(file, is_sure)
                was_found = True
        return was_found


def _imports_in(
    statements: Iterable[ast.AST], is_sure: bool
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """Yield each import, and whether it surely runs."""
    for each in statements:
        if isinstance(each, ast.Import | ast.ImportFrom):
            yield each, is_sure
        elif isinstance(each, ast.If) and runs_only_as_main(each):
            yield from _imports_in(each.body, is_sure)
        elif isinstance(each, ast.Expr | ast.Assign):
            is_sure = is_sure and "importorskip" not in ast.dump(each)
        elif not (isinstance(each, ast.If) and "TYPE_CHECKING" in ast.dump(each.test)):
            yield from _imports_in(ast.iter_child_nodes(each), is_sure=False)
