"""Python source trees with their bytecode, ready to import.

Each distinct file is stored and compiled once, and trees are hard links to it. Moving to a
neighbouring commit therefore compiles a handful of files, and costs almost no disk.
"""

import gzip
import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from jaxwatch.builds import seals
from jaxwatch.builds.interpreter import PYTHON_VERSION, find_python
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import (
    cache_dir,
    new_folder,
    require_room,
    scratch_folder,
    short_digest,
    write_whole,
)

Files = Mapping[str, bytes]

MAX_UNPACKED_BYTES = 500 * 2**20  # JAX has about 20 MB.
MAX_MEMBERS = 50_000  # JAX has about 700.
_BYTECODE_SUFFIX = f".cpython-{PYTHON_VERSION.replace('.', '')}.pyc"
# A third of JAX's source, and seldom imported. Python compiles these on first use.
_COMPILED_ON_DEMAND = ("jax/experimental/", "jax/_src/pallas/", "jax/_src/internal_test_util/")
_DISK_BLOCK_BYTES = 512
_PRINT_UNREADABLE = """
import marshal, sys
for position, path in enumerate(sys.argv[1:]):
    try: marshal.loads(open(path, "rb").read()[16:])
    except EOFError: print(position)
"""


def read_tar(archive: bytes, folder: str = "") -> dict[str, bytes]:
    """The regular files below `folder`, by their path within it, without bytecode."""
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
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def inside(package: str, files: Files) -> dict[str, bytes]:
    return {f"{package}/{name}": content for name, content in files.items()}


def tree_of_commit(commit: str, files: Callable[[], Files]) -> Path:
    """The importable tree of a commit's files, which are read only the first time."""
    note = cache_dir() / "trees" / "commits" / commit
    name = note.read_text("ascii", "replace") if note.exists() else ""
    if not (name and seals.is_intact(tree := cache_dir() / "trees" / name)):
        tree = importable_tree(files())
        write_whole(note, tree.name)
    for folder in _COMPILED_ON_DEMAND:
        remove_cut_bytecode(tree / folder)
    return tree


def importable_tree(files: Files) -> Path:
    """A folder, never to be changed, that holds exactly these files."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    tree = cache_dir() / "trees" / short_digest(sorted(digests.items()), seals.SEAL_FILE)
    was_damaged = seals.remove_if_damaged(tree)
    if tree.exists():
        return tree
    blobs = cache_dir() / "blobs"
    compiled = {
        name for name in files if name.endswith(".py") and not name.startswith(_COMPILED_ON_DEMAND)
    }
    blob_names = {name: digests[name] + (".py" if name in compiled else "") for name in files}
    _store_blobs(blobs, {blob_names[name]: content for name, content in files.items()}, was_damaged)
    with new_folder(tree) as draft:
        for name, blob_name in blob_names.items():
            _link(blobs / blob_name, draft / name)
            if name in compiled and _bytecode(blobs / blob_name).exists():
                _link(_bytecode(blobs / blob_name), _bytecode(draft / name))
        remove_cut_bytecode(draft)
        seals.seal(draft)
    return tree


def _store_blobs(blobs: Path, contents: Files, anew: bool) -> None:
    """Damage to a tree's file is damage to the blob that it is linked to."""
    missing = {
        name: content
        for name, content in contents.items()
        if anew or not (blobs / name).exists() or (blobs / name).read_bytes() != content
    }
    if not missing:
        return
    (blobs / "__pycache__").mkdir(parents=True, exist_ok=True)
    with scratch_folder(blobs) as draft:
        for name, content in missing.items():
            (draft / name).write_bytes(content)
        # Unchecked, because this bytecode serves under many paths and times.
        compile_folder(draft, "--invalidation-mode=unchecked-hash")
        for name in missing:
            if _bytecode(draft / name).exists():
                _bytecode(draft / name).replace(_bytecode(blobs / name))
            (draft / name).replace(blobs / name)


def compile_folder(folder: Path, *options: str, python: str = PYTHON_VERSION) -> None:
    """Write bytecode on all cores. A syntax error is left for the import to report."""
    command = [find_python(python), "-I", "-m", "compileall", "-qq", "-j0", *options, str(folder)]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        require_room(folder)
    if remove_cut_bytecode(folder) or done.returncode < 0:
        raise JaxwatchError(
            f"Writing bytecode in {folder.parent} was cut short. See that its disk has room, "
            "and run the same command again."
        )


def remove_cut_bytecode(folder: Path) -> bool:
    """On a full disk, Python before 3.12.8 keeps half a file, and fails on every later import."""
    suspects = [
        path
        for path in folder.rglob(f"*{_BYTECODE_SUFFIX}")
        if path.stat().st_size % _DISK_BLOCK_BYTES == 0
    ]
    if not suspects:
        return False
    cut = subprocess.check_output([find_python(), "-I", "-c", _PRINT_UNREADABLE, *suspects]).split()
    for position in cut:
        suspects[int(position)].unlink(missing_ok=True)
    return bool(cut)


def _bytecode(source: Path) -> Path:
    return source.parent / "__pycache__" / (source.stem + _BYTECODE_SUFFIX)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except FileExistsError:  # Copying would write through that link, into another file's blob.
        raise BrokenRevision(f"two of its files have the name {target.name} here") from None
    except OSError:  # No hard links on this file system, or too many to one file.
        shutil.copyfile(source, target)
