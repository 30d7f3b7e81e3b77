"""A folder of results. It parses each file once, and writes each whole or not at all."""

import functools
import hashlib
import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxwatch.analysis.links import Link
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest, write_whole
from jaxwatch.store import confirmations, explanations, formats, hunts, line_files, shards
from jaxwatch.store.confirmations import CONFIRMATIONS_FILE, ConfirmationLine
from jaxwatch.store.explanations import EXPLANATIONS_FILE, ExplanationLine
from jaxwatch.store.formats import (
    BENCHMARKS_FILE,
    HARDWARE_FILE,
    MACHINE_FILE,
    Content,
    DamagedFile,
    UnreadableFile,
)
from jaxwatch.store.hunts import HUNTS_FILE, HuntLine
from jaxwatch.store.results import Entry, Result
from jaxwatch.store.shards import SHARDS_FILE, Shard

log = logging.getLogger(__name__)

_LONGEST_ENVIRONMENT_NAME = 127  # In a file's name.

SeriesKey = tuple[str, str, str]  # A back end, a series' name, and its version.


class Store:
    """Reads and writes a folder's results, comparisons, machines and list of benchmarks.

    It remembers what it has read, so write only while the project's lock is held.
    """

    def __init__(self, folder: Path, set_aside: Path) -> None:
        self.folder, self._set_aside = folder, set_aside
        self._parsed: dict[Path, Result | UnreadableFile] = {}
        self._first_entries: dict[tuple[str, str | None], Entry] = {}
        self._digest_of_saved_list = ""  # A run saves it at each revision, mostly unchanged.
        self._paths = functools.cache(self._list)
        self._links = functools.cache(self._read_links)
        self.require_benchmarks = functools.cache(self._read_benchmarks)
        self.machine = functools.cache(self._read_machine)

    def machines(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"*/{MACHINE_FILE}"))

    def results(self, machine: str | None = None, commit: str = "") -> Iterator[Result]:
        """Yield the results of every machine or one, and every commit or one. Warn of bad files."""
        for name in [machine] if machine else self.machines():
            by_prefix = self._paths(name)
            for paths in [by_prefix.get(commit[:8], [])] if commit else by_prefix.values():
                for path in paths:
                    if isinstance(found := self._read(path), UnreadableFile):
                        log.warning("%s", found)
                    elif found.machine != name:
                        log.warning("%s is left out: it is not of the machine '%s'.", path, name)
                    elif found.commit.startswith(commit):
                        yield found

    def stored_version_of(self, result: Result) -> Result | DamagedFile | None:
        """Return what is stored of the same machine, commit and environment.

        Ask this before extending a result. It raises NewerFormat where that cannot be done.
        """
        found = self._read(path) if (path := self._path_of(result)).exists() else None
        if isinstance(found, Result | DamagedFile | None):
            return found
        raise found

    def require_known_formats(self) -> None:
        """Raise NewerFormat if a later jaxwatch wrote any file of the folder."""
        for path in [*self.folder.glob("*.json"), *self.folder.glob("*/*.json")]:
            formats.require_known_format(path)

    def write(self, path: Path, content: str | bytes) -> None:
        """Replace one of the folder's files, unless a later jaxwatch wrote it."""
        formats.require_known_format(path)
        write_whole(path, content)

    def save(self, result: Result) -> None:
        path = self._path_of(result)
        self.write(path, json.dumps(result.content()))
        self._parsed[path] = result
        if path not in (paths := self._paths(result.machine).setdefault(path.name[:8], [])):
            paths.append(path)

    def remove(self, result: Result) -> None:
        self._path_of(result).unlink()
        self._paths.cache_clear()

    def set_aside(self, result: Result) -> Path:
        """Keep a copy of the file that this result is about to replace, and return its path."""
        path = self._path_of(result)
        kept = self._set_aside / f"{int(time.time())}-{path.name}"
        write_whole(kept, path.read_bytes())
        return kept

    def links(self, machine: str) -> Mapping[SeriesKey, Sequence[Link]]:
        """Return the comparisons that a machine has stored of each series, oldest first."""
        return self._links(machine)

    def add_lines(self, machine: str, lines: Iterable[ConfirmationLine]) -> None:
        """Append the comparisons that are new, or that bring the cause of a stored one."""
        known, own, added = self._links(machine), self.hardware(machine) or machine, []
        lines = [line for line in lines if line.link(own)]
        last = {_identity(line, own): line for line in lines}
        stored = {
            (key, *_identity_of(link)): link
            for key in {_key(line) for line in lines}
            for link in known.get(key, ())
        }
        for line in lines:
            old = stored.get(identity := _identity(line, own))
            if not old or (line is last[identity] and line.blame and not old.cause.evidence):
                added.append(line)
        line_files.append(self.folder / machine / CONFIRMATIONS_FILE, confirmations.LINE, added)
        _take_in(known, added, own)

    def confirmation_lines(self, machine: str) -> Iterator[ConfirmationLine]:
        """Yield a machine's comparisons as they were written, with their samples."""
        return line_files.read(self.folder / machine / CONFIRMATIONS_FILE, confirmations.LINE)

    def explanations(self, machine: str) -> list[ExplanationLine]:
        return list(line_files.read(self.folder / machine / EXPLANATIONS_FILE, explanations.LINE))

    def add_explanations(self, machine: str, lines: Iterable[ExplanationLine]) -> None:
        known = self.explanations(machine)
        new = [line for line in lines if line not in known]
        line_files.append(self.folder / machine / EXPLANATIONS_FILE, explanations.LINE, new)

    def hunts(self, machine: str) -> list[HuntLine]:
        """Return a machine's latest summary of each pair of revisions, back end and seed."""
        lines = line_files.read(self.folder / machine / HUNTS_FILE, hunts.LINE)
        return list({each.key: each for each in sorted(lines, key=lambda h: h.taken_at)}.values())

    def add_hunts(self, machine: str, lines: Iterable[HuntLine]) -> None:
        """Append the summaries that are later than the stored ones, and say something else."""
        known = {each.key: each for each in self.hunts(machine)}

        def is_news(line: HuntLine) -> bool:
            if not (old := known.get(line.key)):
                return True
            return line.taken_at >= old.taken_at and replace(line, taken_at=old.taken_at) != old

        line_files.append(self.folder / machine / HUNTS_FILE, hunts.LINE, filter(is_news, lines))

    def benchmarks(self) -> dict[str, Content]:
        """Return the suite as the last run listed it, or nothing if that list cannot be read."""
        try:
            return self.require_benchmarks()
        except JaxwatchError:
            return {}

    def _read_benchmarks(self) -> dict[str, Content]:
        path = self.folder / BENCHMARKS_FILE
        try:
            listed = formats.parse_object(formats.read_bytes(path), path)
        except DamagedFile as error:
            problem = error if path.exists() else f"{path} is missing"
            raise JaxwatchError(f"{problem}. Write it with: asv run -b just-discover") from None
        return {name: each for name, each in listed.items() if isinstance(each, dict)}

    def save_benchmarks(self, benchmarks: Mapping[str, Content]) -> None:
        listed = {**benchmarks, "version": formats.BENCHMARKS_VERSION}
        if (digest := short_digest(json.dumps(listed))) != self._digest_of_saved_list:
            self.write(self.folder / BENCHMARKS_FILE, _readable(listed))
            self._digest_of_saved_list = digest
            self.require_benchmarks.cache_clear()

    def save_machine(self, described: Mapping[str, Any]) -> None:
        path = self.folder / described["machine"] / MACHINE_FILE
        text = _readable({**described, "version": formats.MACHINE_VERSION})
        if not (path.is_file() and path.read_bytes() == text.encode()):
            self.write(path, text)
            self.machine.cache_clear()

    def hardware(self, machine: str) -> str | None:
        """Return what the machine really was at its first run, whatever its description says."""
        path = self.folder / machine / HARDWARE_FILE
        content = formats.read_bytes(path) if path.exists() else b""
        return content.decode("utf-8-sig", "replace").strip() or None

    def save_hardware(self, machine: str, summary: str) -> None:
        write_whole(self.folder / machine / HARDWARE_FILE, f"{summary}\n")

    def shards(self) -> set[Shard]:
        path = self.folder / SHARDS_FILE
        return set() if path.is_symlink() else set(formats.read_lines(path, shards.LINE))

    def add_shards(self, added: Iterable[Shard]) -> None:
        if (after := (before := self.shards()).union(added)) != before:
            lines = (shards.LINE.dump_json(shard) + b"\n" for shard in sorted(after))
            write_whole(self.folder / SHARDS_FILE, b"".join(lines))

    def checked_json(self, path: Path) -> Content | None:
        """Return one of the store's files for asv's own commands, or None for any other path."""
        if not (path.is_file() and path.is_relative_to(self.folder)):
            return None
        if path.name == BENCHMARKS_FILE:
            return {**self.require_benchmarks(), "version": 2}
        if path.name == MACHINE_FILE:
            return {**(self.machine(path.parent.name) or {}), "version": 1}
        if isinstance(found := self._read(path), UnreadableFile):
            raise found
        return found.content()

    def result_paths(self, machine: str) -> list[Path]:
        return [path for paths in self._paths(machine).values() for path in paths]

    def _list(self, machine: str) -> dict[str, list[Path]]:
        by_prefix: dict[str, list[Path]] = {}
        for path in sorted((self.folder / machine).glob("[!.]*-*.json")):
            by_prefix.setdefault(path.name[:8], []).append(path)
        return by_prefix

    def _path_of(self, result: Result) -> Path:
        """Return a result's file, which has the whole hash in its name if asv's 8 digits are taken.

        Among 16,000 commits, two share those with a chance of 3%.
        """
        name = result.environment
        if len(name) > _LONGEST_ENVIRONMENT_NAME:  # asv's own rule.
            name = f"env-{hashlib.md5(name.encode()).hexdigest()}"
        usual, whole = (
            self.folder / result.machine / f"{prefix}-{name}.json"
            for prefix in (result.commit[:8], result.commit)
        )
        there = self._read(usual) if usual.exists() and not whole.exists() else None
        is_taken = isinstance(there, Result) and there.commit != result.commit
        return whole if is_taken or whole.exists() else usual

    def _read(self, path: Path) -> Result | UnreadableFile:
        if found := self._parsed.get(path):
            return found
        try:
            found = Result.read(path)
        except UnreadableFile as error:
            found = error
        self._parsed[path] = found
        for entry in found.entries.values() if isinstance(found, Result) else ():
            self._share_memory(entry)
        return found

    def _share_memory(self, entry: Entry) -> None:
        """Let all files share equal names, parameters and descriptions, to save memory."""
        first = self._first_entries.setdefault((entry.name, entry.version), entry)
        for field in ("name", "version", "params", "description"):
            if getattr(entry, field) == getattr(first, field):
                setattr(entry, field, getattr(first, field))

    def _read_links(self, machine: str) -> dict[SeriesKey, list[Link]]:
        known: dict[SeriesKey, list[Link]] = {}
        _take_in(known, self.confirmation_lines(machine), self.hardware(machine) or machine)
        return known

    def _read_machine(self, machine: str) -> Content | None:
        """Read a machine's description. Every result repeats it, so a damaged one loses nothing."""
        if not (path := self.folder / machine / MACHINE_FILE).exists():
            return None
        try:
            content = formats.parse_object(formats.read_bytes(path), path)
            if not isinstance(content.get("machine"), str) or content.pop("version", None) != 1:
                raise DamagedFile(path, "it describes no machine")
        except UnreadableFile as error:
            log.warning("%s. The description in its results is used instead.", error)
            found = (self._read(path) for path in self.result_paths(machine))
            described = (each.machine_description() for each in found if isinstance(each, Result))
            return {**next(described, {}), "machine": machine}
        return content


def _take_in(
    known: dict[SeriesKey, list[Link]], lines: Iterable[ConfirmationLine], hardware: str
) -> None:
    """Add lines to the known links. A later line on one comparison takes the earlier's place."""
    touched = set()
    for line in lines:
        if link := line.link(hardware):
            touched.add(key := _key(line))
            known.setdefault(key, []).append(link)
    for key in touched:
        known[key] = list({_identity_of(each): each for each in known[key]}.values())


def _key(line: ConfirmationLine) -> SeriesKey:
    return line.backend, line.finding.benchmark, line.version


def _identity_of(link: Link) -> tuple[object, ...]:
    return link.base, link.head, link.hardware, link.taken_at


def _identity(line: ConfirmationLine, machines_hardware: str) -> tuple[object, ...]:
    hardware = line.hardware or line.other_hardware or machines_hardware
    return _key(line), line.before, line.after, hardware, line.taken_at


def _readable(content: Content) -> str:
    return json.dumps(content, indent=4, sort_keys=True)
