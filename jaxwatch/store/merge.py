"""Takes results from other machines into this project's, trusting nothing about them."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxwatch.errors import JaxwatchError
from jaxwatch.store import confirmations, formats, line_files, shards
from jaxwatch.store.combine import combine
from jaxwatch.store.confirmations import CONFIRMATIONS_FILE
from jaxwatch.store.folder import Store
from jaxwatch.store.formats import (
    HARDWARE_FILE,
    MACHINE_FILE,
    Content,
    DamagedFile,
    UnreadableFile,
    is_plain_name,
)
from jaxwatch.store.results import Result

_HARDWARE_FIELDS = ("arch", "cpu", "num_cpu", "ram")


class Merger:
    """Adds foreign files to a store, and keeps count of what came of them."""

    def __init__(self, store: Store, suite: Mapping[str, Content]) -> None:
        self._store, self._suite = store, suite
        self.changed = self.unchanged = 0  # Files.
        self.problems: list[str] = []

    def add_folders(self, folders: Sequence[Path]) -> None:
        machines = dict.fromkeys(each for folder in folders for each in _machine_folders(folder))
        sources = {folder.parent: Store(folder.parent, folder.parent) for folder in machines}
        for folder in machines:
            try:
                self._add_machine(sources[folder.parent], folder)
            except UnreadableFile as error:
                self.problems.append(f"{error}. Its folder is left out.")
        arrived = [shard for source in sources.values() for shard in source.shards()]
        self._store.add_shards(arrived)
        self.problems += shards.missing(self._store.shards(), among=arrived)

    def add_file(self, machine: str, name: str, content: bytes, source: str) -> None:
        """Add one file of a machine's folder, as a cluster's worker has sent it."""
        if line_files.part_number(name, CONFIRMATIONS_FILE):
            lines = formats.parse_lines(io.BytesIO(content), source, confirmations.LINE)
            self._store.add_lines(machine, lines)
        else:
            self._add_result(Result.parse(content, source), source)

    def _add_result(self, theirs: Result, source: Path | str) -> None:
        if not (is_plain_name(theirs.machine) and is_plain_name(theirs.environment)):
            raise DamagedFile(source, "its machine or its environment has no plain name")
        if not self._is_same_hardware(theirs.machine_description(), source):
            return
        ours = self._store.stored_version_of(theirs)
        if isinstance(ours, DamagedFile):
            kept = self._store.set_aside(theirs)
            self.problems.append(f"{ours}. It is replaced, and a copy is in {kept}.")
            ours = None
        both, conflicts = combine(ours or theirs, theirs, self._suite)
        self.problems += [f"Conflict in {source}: {text}." for text in conflicts]
        text = json.dumps(both.content())
        if ours and text == json.dumps(combine(ours, ours, self._suite)[0].content()):
            self.unchanged += 1
        else:  # Parsed again, because two files within the limits may exceed them together.
            self._store.save(Result.parse(text.encode(), source))
            self.changed += 1

    def _add_machine(self, source: Store, folder: Path) -> None:
        files = [*folder.glob("*.json"), *folder.glob("*.jsonl"), folder / HARDWARE_FILE]
        if link := next((path for path in files if path.is_symlink()), None):
            raise DamagedFile(link, "it is a link, which could lead anywhere")
        formats.require_known_format(folder / MACHINE_FILE)
        described = source.machine(folder.name)
        if not (described and is_plain_name(name := described["machine"])):
            raise DamagedFile(folder / MACHINE_FILE, "its machine has no plain name")
        theirs, ours = source.hardware(folder.name), self._store.hardware(name)
        if theirs and ours and theirs != ours:
            self._refuse_hardware(folder, name, theirs, ours)
            return
        if not self._is_same_hardware(described, folder):
            return
        if theirs and not ours:
            self._store.save_hardware(name, theirs)
        for path in source.result_paths(folder.name):
            try:
                if (result := Result.read(path)).machine != name:
                    raise DamagedFile(path, f"it is not of the machine '{name}'")
                self._add_result(result, path)
            except UnreadableFile as error:
                self.problems.append(f"{error}. It is left out.")
        self._store.add_lines(name, source.confirmation_lines(folder.name))
        self._store.add_explanations(name, source.explanations(folder.name))
        self._store.add_hunts(name, source.hunts(folder.name))

    def _is_same_hardware(self, described: Content, source: Path | str) -> bool:
        """Check a machine against the stored one of its name. The first to bring a name sets it."""
        if not (known := self._store.machine(described["machine"])):
            self._store.save_machine(known := described)
        theirs, ours = (
            ", ".join(str(each.get(key)) for key in _HARDWARE_FIELDS) for each in (described, known)
        )
        if theirs != ours:
            self._refuse_hardware(source, described["machine"], theirs, ours)
        return theirs == ours

    def _refuse_hardware(self, source: Path | str, name: str, theirs: str, ours: str) -> None:
        self.problems.append(
            f"Conflict in {source}: '{name}' is {theirs} there, and {ours} here. It is left out, "
            "because one series cannot hold both. Measure with another --machine there."
        )


def _machine_folders(folder: Path) -> list[Path]:
    """Find the machines in a folder of results, or a level down, as in downloaded artifacts."""
    candidates = [folder]
    for depth in ("*", "*/*"):
        candidates += [
            path
            for path in sorted(folder.glob(depth))
            if path.resolve() == folder.resolve() / path.relative_to(folder)  # Through no link.
        ]
    if found := [path for path in candidates if (path / MACHINE_FILE).exists()]:
        return found
    problem = "holds no results" if folder.is_dir() else "is not a folder"
    raise JaxwatchError(
        f"{folder} {problem}, so nothing was merged. Name the other machine's results folder, "
        "which has a folder with a machine.json in it."
    )
