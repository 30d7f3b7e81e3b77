"""Reads where a script or a library takes its dependencies from, in its [tool.uv] table.

jaxwatch only carries that table to uv, which alone knows what it means.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import tomli_w

from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.packages.index_settings import Index, hide_passwords, indexes_in
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import library_in

Source = dict[str, Any]  # Such as {"index": "private"}, {"git": ...} or {"path": ...}.


@dataclass(frozen=True)
class Declaration:
    """The sources and the indexes of one file, with every path made absolute."""

    sources: dict[str, list[Source]]  # By library. Markers choose among several.
    indexes: list[Index]

    @classmethod
    def of(cls, file: Path, home: Path | None = None) -> Self:
        """Read a script, a pyproject.toml or a requirements.txt.

        Where that is a copy from the folder `home`, a path that leads outside starts there.
        """
        if file.suffix in (".txt", ".in"):
            return cls({}, [{"url": url} for url in requirements.indexes_in_file(file)])
        folder, home = file.parent.resolve(), home or file.parent
        is_project = file.name == "pyproject.toml"
        data = requirements.project_in(folder) if is_project else requirements.metadata_of(file)

        def with_absolute_path(name: str, source: Source) -> Source:
            path = _member_named(name, folder) if source.get("workspace") else source.get("path")
            if not path:
                return source
            start = folder if (folder / path).resolve().is_relative_to(folder) else home
            marker = {"marker": source["marker"]} if "marker" in source else {}
            return {"path": str((start / path).resolve()), **marker}

        try:
            table, sources = _table_in(data), {}
            for spelled, given in table.get("sources", {}).items():
                if (name := library_in(spelled)) not in requirements.FIXED:
                    listed = given if isinstance(given, list) else [given]
                    sources[name] = [with_absolute_path(name, source) for source in listed]
            return cls(sources, indexes_in(table, home))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise JaxwatchError(
                f"Correct the [tool.uv] table of {home / file.name}, whose sources or "
                f"indexes cannot be read: {error!r}"
            ) from None

    @property
    def paths(self) -> list[Path]:
        """The folders and wheels on this machine that it takes libraries from."""
        every = (source for listed in self.sources.values() for source in listed)
        return [Path(source["path"]) for source in every if "path" in source]

    def project_for(self, wanted: Iterable[str]) -> dict[str, Any]:
        """Return a pyproject.toml that asks for those requirements that it has a source for."""
        tied = [
            text
            for text in wanted
            if library_in(text) in self.sources and not requirements.is_direct(text)
        ]
        sources = {name: self.sources[name] for name in map(library_in, tied)}
        return {
            "project": {"name": "jaxwatch-libraries", "version": "0", "dependencies": tied},
            "tool": {"uv": {"sources": sources, "index": self.indexes}},
        }


def behind(asked: Iterable[str], wanted: Iterable[str]) -> list[Declaration]:
    """Return the declarations of the scripts that `asked`, and of the folders among the `wanted`.

    A script's holds even where an option has put another version in place of what it asked for.
    """
    scripts = filter(None, map(requirements.declarer_of, asked))
    folders = filter(None, map(requirements.folder_in, wanted))
    files = [*scripts, *(folder / "pyproject.toml" for folder in folders)]
    return [Declaration.of(file) for file in dict.fromkeys(files)]


def script_metadata(texts: Sequence[str]) -> str:
    """Return the inline metadata of a script that needs these requirements, from their sources."""
    wanted = list(map(requirements.without_declarer, texts))
    metadata = f"dependencies = {json.dumps(wanted)}\n"
    sources: dict[str, list[Source]] = {}
    indexes: dict[str, Index] = {}
    for declaration in behind(texts, []):
        sources |= declaration.project_for(wanted)["tool"]["uv"]["sources"]
        indexes |= {index.get("name") or index["url"]: index for index in declaration.indexes}
    if sources or indexes:
        table = tomli_w.dumps({"tool": {"uv": {"sources": sources, "index": [*indexes.values()]}}})
        metadata += hide_passwords(table).replace("***@", "")  # It is meant for a public issue.
    lines = ["/// script", *metadata.splitlines(), "///"]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def _table_in(data: dict[str, Any]) -> dict[str, Any]:
    return dict(data.get("tool", {}).get("uv", {}))


def _member_named(name: str, folder: Path) -> Path | None:
    """Return the folder of a library in the workspace that this folder is part of."""
    for root in (folder, *folder.parents):
        if workspace := _table_in(requirements.project_in(root)).get("workspace"):
            members = (path for each in workspace.get("members", []) for path in root.glob(each))
            for member in (root, *members):
                if library_in(requirements.name_in(requirements.project_in(member)) or "") == name:
                    return member
    return None
