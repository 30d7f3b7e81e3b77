"""Reads source files into memory, from a folder, a commit or a stranger's archive."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from jaxwatch.builds.git import Git, GitError
from jaxwatch.errors import BrokenRevision, JaxwatchError

Files = Mapping[str, bytes]

MAX_UNPACKED_BYTES = 500 * 2**20  # JAX has about 20 MB.
MAX_MEMBERS = 50_000  # JAX has about 700.


def read_tar(archive: bytes, folder: str = "") -> dict[str, bytes]:
    """Return the regular files below `folder`, by their path within it, without bytecode."""
    files, size = {}, 0
    too_large = BrokenRevision(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
    try:
        if archive.startswith(b"\x1f\x8b"):  # Not left to tarfile, which reads headers of any size.
            archive = gzip.GzipFile(fileobj=io.BytesIO(archive)).read(MAX_UNPACKED_BYTES + 1)
        if len(archive) > MAX_UNPACKED_BYTES:
            raise too_large
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for count, member in enumerate(tar, start=1):
                path = PurePosixPath(member.name)
                if path.is_absolute() or ".." in path.parts:
                    raise BrokenRevision(f"its archive has a path outside its folder: {path}")
                if count > MAX_MEMBERS:
                    raise BrokenRevision(f"its archive has over {MAX_MEMBERS:,} entries")
                if (size := size + member.size) > MAX_UNPACKED_BYTES:  # A sparse file grows.
                    raise too_large
                is_source = member.isfile() and "__pycache__" not in path.parts
                if is_source and PurePosixPath(folder) in path.parents:
                    stream = tar.extractfile(member)
                    assert stream
                    files[str(path.relative_to(folder))] = stream.read()
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise BrokenRevision(f"its archive cannot be read: {error}") from None
    return files


def read_folder(folder: Path) -> dict[str, bytes]:
    """Return the files below a folder, by their path within it, without bytecode."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def inside(package: str, files: Files) -> dict[str, bytes]:
    return {f"{package}/{name}": content for name, content in files.items()}


def read_committed(git: Git, commit: str, folder: str) -> dict[str, bytes]:
    """Return a folder's files at a commit. Raises BrokenRevision where the commit lacks it."""
    try:
        if tree := git.folder_id(commit, folder):
            return read_tar(git.archive(tree))
    except GitError as error:
        raise JaxwatchError(
            f"Cannot read {folder}/ of commit {commit[:8]} in {git.path}: {error}\n"
            "If that is a partial clone, it must be able to reach its origin."
        ) from None
    raise BrokenRevision(f"it has no folder named {folder}")
