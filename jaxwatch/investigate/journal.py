"""Keeps what commands have measured of a user's code, so that nothing finished is lost.

A command that was interrupted goes on from here, and `explain`, `bisect` and `shrink` begin with
what `compare` has measured. The n-th time that a command asks for a measurement, it gets the n-th
answer that is kept, so it takes the same decisions as the command before it. An entry is never
used twice by one command, and a command that had finished measures afresh when it is repeated.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxwatch.builds.cache.disk import size_of
from jaxwatch.files import cache_dir
from jaxwatch.probe.outcome import Outcome

KEPT_SECONDS = 3_600
_REMOVED_AFTER_SECONDS = 2 * KEPT_SECONDS  # So that no journal goes while it can still be used.
_MOST_FILES, _MOST_KEPT_BYTES = 50_000, 10**9
_CHANGES_BY_ITSELF = ("_", "OLDPWD", "SHLVL", "COLUMNS", "LINES")

_Stamps = dict[str, list[int] | None]  # By path: a file's size and time, or None if it is missing.


@dataclass(frozen=True)
class Entry:
    """The outcomes of processes that ran together."""

    outcomes: list[Outcome]
    seconds: float


class Journal:
    """What has been measured of one piece of code. It stays empty without a `folder`."""

    def __init__(self, folder: Path | None = None, lines: Sequence[dict[str, Any]] = ()) -> None:
        self.folder = folder
        self.reused = 0  # Entries.
        self.is_finished = any("finished" in line for line in lines)
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._asked: Counter[str] = Counter()
        for line in (line for line in lines if "key" in line):
            outcomes = [Outcome(**each) for each in line["outcomes"]]
            self._entries[line["key"]].append(Entry(outcomes, line["seconds"]))

    def recall(self, request: object) -> Entry | None:
        """The next answer to a request that this command has not had yet."""
        key = _digest(request)
        self._asked[key] += 1
        if self._asked[key] > len(self._entries[key]):
            return None
        self.reused += 1
        return self._entries[key][self._asked[key] - 1]

    def keep(self, request: object, entry: Entry) -> None:
        read = [path for each in entry.outcomes for path in each.values.pop("files_read", ())]
        if not self.folder:
            return
        ours = (str(cache_dir()),)
        stamps = _stamps(path for path in read if not path.startswith(ours))
        outcomes = [vars(each) for each in entry.outcomes]
        self.add(key=_digest(request), outcomes=outcomes, seconds=entry.seconds, files=stamps)

    def add(self, **line: object) -> None:
        if self.folder:
            with (self.folder / "entries.jsonl").open("a") as file:
                file.write(json.dumps(line) + "\n")


@contextlib.contextmanager
def journal_of(
    what: object,
    folders: Sequence[str],
    arguments: Sequence[str],
    command: object,
    outputs: Sequence[Path],
) -> Iterator[Journal]:
    """Open the journal of some code, which starts anew if anything in its `folders` has changed.

    `what` tells the code apart from other code, and its `arguments` may name files too. `outputs`
    are the files and folders that this command writes, which are no change. Where there can be no
    journal, this yields an empty one.
    """
    home = cache_dir() / "journals"
    folder = home / _digest(what)
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()  # Or another command might take it for an old one.
    home.chmod(0o700)  # It holds the inputs of the user's programs.
    _remove_old(home, but=folder)
    with (folder / "lock").open("w") as lock:
        listed = _files_in([*folders, *arguments])
        if listed is None or not _is_locked_now(lock):
            yield Journal()
            return
        lines = _lines_in(folder)
        own = [*map(str, outputs), *_standard_streams(listed)]
        if not _still_holds(lines, listed, own, _digest(command)):
            _empty(folder)
            lines = []
        journal = Journal(folder, lines)
        journal.add(outputs=own, **({} if lines else {"listed": listed, "at": time.time()}))
        try:
            yield journal
        except Exception:  # The user will mend something, perhaps where no stamp sees it.
            _empty(folder)
            raise
        finally:
            journal.add(outputs=list(map(str, outputs)))  # Some are named only as it runs.
            if size_of([folder]) > _MOST_KEPT_BYTES:
                _empty(folder)


def shells_variables() -> list[tuple[str, str]]:
    """The variables that the user's code may read. Ask before jaxwatch has set any of its own."""
    return sorted(item for item in os.environ.items() if item[0] not in _CHANGES_BY_ITSELF)


def mark_finished(journal: Journal, command: object) -> None:
    """Have the same command measure afresh next time."""
    journal.add(finished=_digest(command))


def _still_holds(
    lines: Sequence[dict[str, Any]], listed: _Stamps, outputs: Sequence[str], command: str
) -> bool:
    if not lines or time.time() - lines[0].get("at", 0) > KEPT_SECONDS:
        return False
    if any(line.get("finished") == command for line in lines):
        return False
    ours = {*outputs, *(path for line in lines for path in line.get("outputs", ()))}
    read = {path: stamp for line in lines for path, stamp in line.get("files", {}).items()}
    before, now = read | lines[0]["listed"], _stamps(read) | listed
    changed = [path for path in before.keys() | now if before.get(path) != now.get(path)]
    return all(path in ours or str(Path(path).parent) in ours for path in changed)


def _files_in(folders: Iterable[str]) -> _Stamps | None:
    """None where there are too many to look at."""
    found: list[str] = []
    for folder in dict.fromkeys(folders):
        found += [folder] * os.path.isfile(folder)  # noqa: PTH113
        for parent, inner, names in os.walk(folder):
            inner[:] = [name for name in inner if _may_hold_inputs(Path(parent, name))]
            found += [os.path.join(parent, name) for name in names]  # noqa: PTH118
            if len(found) > _MOST_FILES:
                return None
    return _stamps(found)


def _may_hold_inputs(folder: Path) -> bool:
    is_a_tools = folder.name.startswith(".") or folder.name == "__pycache__"
    return not (is_a_tools or folder == cache_dir() or (folder / "pyvenv.cfg").exists())


def _stamps(paths: Iterable[str]) -> _Stamps:
    found: _Stamps = {}
    for path in paths:
        try:
            status = Path(path).stat()
            # A folder's time changes with every temporary file, so it stands for its entries.
            found[path] = [] if Path(path).is_dir() else [status.st_size, status.st_mtime_ns]
        except OSError:
            found[path] = None
    return found


def _standard_streams(listed: _Stamps) -> list[str]:
    """The files to which the shell has sent this command's output."""
    streams = [os.fstat(number) for number in (1, 2)]
    likely = (p for p, stamp in listed.items() if stamp and stamp[1] > time.time_ns() - 10**11)
    return [p for p in likely if any(os.path.samestat(Path(p).stat(), s) for s in streams)]


def _lines_in(folder: Path) -> list[dict[str, Any]]:
    try:
        return list(map(json.loads, (folder / "entries.jsonl").read_text().splitlines()))
    except (OSError, ValueError):  # There is none yet, or its writer was killed in a line.
        return []


def _is_locked_now(lock: Any) -> bool:
    """Take the lock, unless another command on the same code has it."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove_old(home: Path, but: Path) -> None:
    for folder in home.iterdir():
        with contextlib.suppress(OSError):  # Another command may be removing it too.
            if folder != but and time.time() - folder.stat().st_mtime > _REMOVED_AFTER_SECONDS:
                with (folder / "lock").open("w") as lock:
                    if _is_locked_now(lock):
                        shutil.rmtree(folder)


def _empty(folder: Path) -> None:
    (folder / "entries.jsonl").unlink(missing_ok=True)
    for recording in (each for each in folder.iterdir() if each.is_dir()):
        shutil.rmtree(recording, ignore_errors=True)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:32]
