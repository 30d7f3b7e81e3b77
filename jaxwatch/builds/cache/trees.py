"""Stores Python source trees with their bytecode, ready to import.

Each distinct file is stored and compiled once, and trees are hard links to it. Moving to a
neighbouring commit therefore compiles a handful of files, and costs almost no disk.
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from jaxwatch.builds.cache import seals
from jaxwatch.builds.packages.pythons import PYTHON_VERSION, find_python
from jaxwatch.builds.sources import Files
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import (
    cache_dir,
    new_folder,
    require_room,
    scratch_folder,
    short_digest,
    write_whole,
)

_BYTECODE_SUFFIX = f".cpython-{PYTHON_VERSION.replace('.', '')}.pyc"


def tree_of_commit(commit: str, files: Callable[[], Files]) -> Path:
    """Return the importable tree of a commit's files, which are read only the first time."""
    note = cache_dir() / "trees" / "commits" / commit
    name = note.read_text("ascii", "replace") if note.exists() else ""
    if not (name and seals.is_intact(tree := cache_dir() / "trees" / name)):
        tree = importable_tree(files())
        write_whole(note, tree.name)
    return tree


def importable_tree(files: Files) -> Path:
    """Return a folder, never to be changed, that holds exactly these files."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    tree = cache_dir() / "trees" / short_digest(sorted(digests.items()), seals.SEAL_FILE)
    was_damaged = seals.remove_if_damaged(tree)
    if tree.exists():
        return tree
    blobs = cache_dir() / "blobs"
    blob_names = {name: digests[name] + ".py" * name.endswith(".py") for name in files}
    _store_blobs(blobs, {blob_names[name]: content for name, content in files.items()}, was_damaged)
    with new_folder(tree) as draft:
        for name, blob_name in blob_names.items():
            _link(blobs / blob_name, draft / name)
            if name.endswith(".py") and _bytecode(blobs / blob_name).exists():
                _link(_bytecode(blobs / blob_name), _bytecode(draft / name))
        seals.seal(draft)
    return tree


def _store_blobs(blobs: Path, contents: Files, anew: bool) -> None:
    """Store and compile the files that are missing, or all of them `anew` after damage.

    Damage to a tree's file is damage to the blob that it is linked to.
    """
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
    # On a full disk, Python before 3.12.8 keeps half a file and reports success.
    require_room(folder)
    if done.returncode < 0:
        raise JaxwatchError(
            f"Writing bytecode in {folder.parent} was cut short. Run the same command again."
        )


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
