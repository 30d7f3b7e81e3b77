"""Takes results from other machines into this project's, trusting nothing about them."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.asv_plugin import confirmations, result_files, shards
from jaxwatch.asv_plugin.combine import combine
from jaxwatch.asv_plugin.confirmations import CONFIRMATIONS_FILE
from jaxwatch.asv_plugin.machine import HARDWARE_FILE
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.result_files import Content, DamagedFile, is_plain_name
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole

_HARDWARE_FIELDS = ("arch", "cpu", "num_cpu", "ram")


class Merger:
    def __init__(self, conf: Any, benchmarks: Benchmarks) -> None:
        self._results, self._benchmarks = Path(conf.results_dir), benchmarks
        self.changed = self.unchanged = 0  # Files.
        self.problems: list[str] = []

    def add_folders(self, folders: Sequence[Path]) -> None:
        machines = dict.fromkeys(each for folder in folders for each in _machine_folders(folder))
        for folder in machines:
            try:
                self._add_machine(folder)
            except DamagedFile as error:
                self.problems.append(f"{error}. Its folder is left out.")
        arrived = [shard for top in {m.parent for m in machines} for shard in shards.read(top)]
        self.problems += shards.missing(shards.add(self._results, arrived), among=arrived)

    def add_result(self, content: Content, source: Path | str) -> None:
        name, env_name = content["params"].get("machine"), content["env_name"]
        if not all(map(is_plain_name, (name, env_name))):
            raise DamagedFile(source, "its machine or its environment has no plain name")
        if not self._is_same_hardware(result_files.description_in(content), source):
            return
        path, ours = result_files.locate(self._results / name, content["commit_hash"], env_name)
        if isinstance(ours, DamagedFile):
            kept = history().store / "set-aside" / f"{int(time.time())}-{path.name}"
            write_whole(kept, path.read_bytes())
            self.problems.append(f"{ours}. It is replaced, and a copy is in {kept}.")
            ours = None
        combined = combine(ours or content, content, self._benchmarks)
        self.problems += [f"Conflict in {source}: {text}." for text in combined.conflicts]
        text = json.dumps(combined.content)
        if ours and text == json.dumps(combine(ours, ours, self._benchmarks).content):
            self.unchanged += 1
        else:
            result_files.parse(
                text.encode(), source
            )  # Two files within the limits may exceed them.
            write_whole(path, text)
            self.changed += 1

    def _add_machine(self, folder: Path) -> None:
        files = [*folder.glob("*.json"), *folder.glob(CONFIRMATIONS_FILE), folder / HARDWARE_FILE]
        if link := next((path for path in files if path.is_symlink()), None):
            raise DamagedFile(link, "it is a link, which could lead anywhere")
        described = result_files.load_json(str(folder / "machine.json"))
        if not is_plain_name(name := described["machine"]):
            raise DamagedFile(folder / "machine.json", "its machine has no plain name")
        theirs, ours = (_hardware_in(each) for each in (folder, self._results / name))
        if theirs and ours and theirs != ours:
            self._refuse_hardware(folder, name, theirs, ours)
            return
        if not self._is_same_hardware(described, folder):
            return
        if theirs and not ours:
            write_whole(self._results / name / HARDWARE_FILE, theirs + "\n")
        for path in result_files.in_folder(folder):
            try:
                content = result_files.read(path)
                if content["params"].get("machine") != name:
                    raise DamagedFile(path, f"it is not of the machine '{name}'")
                self.add_result(content, path)
            except DamagedFile as error:
                self.problems.append(f"{error}. It is left out.")
        confirmations.add(self._results / name, confirmations.read(folder))

    def _is_same_hardware(self, described: Content, source: Path | str) -> bool:
        """The first to bring a machine's name says what hardware it stands for."""
        path = self._results / described["machine"] / "machine.json"
        if not path.exists():
            write_whole(path, json.dumps(described, indent=4, sort_keys=True))
        theirs, ours = (
            ", ".join(str(each.get(key)) for key in _HARDWARE_FIELDS)
            for each in (described, result_files.load_json(str(path)))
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
    """In a folder of results, or one level further down, as in a folder of downloaded artifacts."""
    candidates = [folder]
    for depth in ("*", "*/*"):
        candidates += [
            path
            for path in sorted(folder.glob(depth))
            if path.resolve() == folder.resolve() / path.relative_to(folder)  # Through no link.
        ]
    if found := [path for path in candidates if (path / "machine.json").exists()]:
        return found
    problem = "holds no results" if folder.is_dir() else "is not a folder"
    raise JaxwatchError(
        f"{folder} {problem}, so nothing was merged. Name the other machine's results folder, "
        "which has a folder with a machine.json in it."
    )


def _hardware_in(folder: Path) -> str | None:
    path = folder / HARDWARE_FILE
    if not path.exists():
        return None
    return result_files.read_bytes(path).decode("utf-8-sig", "replace").strip()
