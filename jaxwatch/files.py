"""Files and folders that appear whole or not at all."""

import ctypes
import errno
import fcntl
import functools
import hashlib
import itertools
import os
import platform
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

# More than any file that a measurement writes.
ROOM_BYTES = 4 * 2**20
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class NoRoom(OSError):
    """The disk or the quota is full. No revision and no benchmark is to blame."""


def cache_dir() -> Path:
    """Downloads and environments, shared by every checkout. Safe to delete."""
    chosen = os.environ.get("JAXWATCH_CACHE_DIR") or platformdirs.user_cache_dir("jaxwatch")
    return Path(chosen).expanduser().resolve()


@contextmanager
def cache_in_use(alone: bool = False) -> Iterator[None]:
    """Waits while another process has it alone. To have it alone, raises BlockingIOError."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    descriptor = os.open(cache_dir(), os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except OSError as error:
            if isinstance(error, BlockingIOError):  # Or else the file system has no locks.
                raise
        yield
    finally:
        os.close(descriptor)


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def write_whole(path: Path, content: str | bytes) -> None:
    with scratch_folder(path) as folder:
        draft = folder / "content"  # Not its own name, under which asv would read it.
        with draft.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)


def write_unasked(path: Path, content: bytes) -> Path:
    """Write a file that the user did not name, and return where it went."""
    write_whole(path := name_for_unasked(path), content)
    write_whole(_receipt_for(path), b"")
    return path


def name_for_unasked(path: Path) -> Path:
    """This name, or else a numbered one if a file is there that jaxwatch did not write as it is."""
    stem, dot, ending = path.name.partition(".")
    numbered = (path.with_name(f"{stem}-{n}{dot}{ending}") for n in itertools.count(2))
    return next(
        each
        for each in itertools.chain([path], numbered)
        if not each.is_symlink()
        if not each.exists() or (each.is_file() and _receipt_for(each).exists())
    )


def _receipt_for(path: Path) -> Path:
    with path.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").digest()
    return cache_dir() / "receipts" / short_digest(path.resolve(), content)


def append_lines(path: Path, lines: bytes) -> None:
    """Adds all of them or none, in one write. Rewriting the file each time is quadratic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _naming_a_full_disk(path.parent), path.open("a+b", buffering=0) as stream:
        size = stream.seek(0, os.SEEK_END)
        is_cut = size and os.pread(stream.fileno(), 1, size - 1) != b"\n"
        rest = b"\n" + lines if is_cut else lines
        try:
            while rest:
                rest = rest[stream.write(rest) :]
            os.fsync(stream.fileno())
        except BaseException:
            stream.truncate(size)
            raise


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft that becomes `path`. If another process got there first, its copy stays."""
    with scratch_folder(path) as draft:
        yield draft
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():
                raise


@contextmanager
def replaced_folder(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` only if the block succeeds."""
    with scratch_folder(path) as scratch:
        draft, old = scratch / "new", scratch / "old"
        draft.mkdir()
        yield draft
        if _exchange(draft, path):
            return
        try:
            if path.exists():
                path.rename(old)
            draft.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Beside it, because a rename is atomic only within one file system."""
    with _naming_a_full_disk(beside.parent), _held_draft(beside) as draft:
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def require_room(*folders: Path) -> None:
    """Raises unless these folders, or else the cache and the temporary folder, can be written.

    A process that cannot write fails in any number of ways. Ask this before blaming its code.
    """
    for folder in folders or (cache_dir(), Path(tempfile.gettempdir())):
        if os.access(folder, os.W_OK):  # Or nothing was being written there.
            # By writing, because the free space that a disk reports ignores quotas.
            with _naming_a_full_disk(folder), tempfile.TemporaryFile(dir=folder) as stream:
                stream.write(os.urandom(ROOM_BYTES))


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        raise NoRoom(
            f"There is no room to write in {folder} ({error.strerror}). Nothing stored is lost. "
            "Free some space, and run the same command again."
        ) from None


@contextmanager
def _held_draft(beside: Path) -> Iterator[Path]:
    """A new folder, locked for as long as its maker lives."""
    beside.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(beside.parent.resolve())
    while True:  # Another process can take it for abandoned in the instant before it is locked.
        draft = beside.with_name(f".{beside.name}.{uuid.uuid4().hex[:8]}{_draft_suffix()}")
        draft.mkdir()
        with _lock(draft, fcntl.LOCK_SH):
            if draft.exists():
                yield draft
                return


@functools.cache  # Once a process, because a folder can hold thousands of results.
def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f".*{_draft_suffix()}"):
        with _lock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_abandoned:
            if is_abandoned:
                shutil.rmtree(draft, ignore_errors=True)


@functools.cache
def _draft_suffix() -> str:
    # Names the host, because on a network disk another host's lock may not show.
    return f".{short_digest(platform.node())[:6]}.draft"


@contextmanager
def _lock(folder: Path, mode: int) -> Iterator[bool]:
    descriptor, is_held = None, False
    try:
        with suppress(OSError):  # It is gone or taken, or the file system has no locks.
            descriptor = os.open(folder, os.O_RDONLY)
            fcntl.flock(descriptor, mode)
            is_held = True
        yield is_held
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, where the system can. Python has no call for it."""
    libc, names = ctypes.CDLL(None), (os.fsencode(one), os.fsencode(other))
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(_AT_FDCWD, names[0], _AT_FDCWD, names[1], _RENAME_EXCHANGE)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(*names, _RENAME_EXCHANGE)
