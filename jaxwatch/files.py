"""Files and folders that appear whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Downloads and environments, shared by every checkout. Safe to delete."""
    chosen = os.environ.get("JAXWATCH_CACHE_DIR") or platformdirs.user_cache_dir("jaxwatch")
    return Path(chosen).expanduser().resolve()


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def write_whole(path: Path, content: str | bytes) -> None:
    draft = _draft_beside(path)
    try:
        with draft.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
    with scratch_folder(path) as draft, scratch_folder(path) as trash:
        yield draft
        if path.exists():
            path.rename(trash / "old")
        draft.rename(path)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    draft = _draft_beside(beside)
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_beside(path: Path) -> Path:
    # Beside it, because a rename is atomic only within one file system.
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
