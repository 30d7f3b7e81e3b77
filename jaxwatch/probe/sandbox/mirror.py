"""Builds a private stand-in for the file system out of copies and links, where no overlay works.

The stand-in begins at the root, so that a path such as `../data` still leads to the user's data.
What is linked can be read. A write through a link reaches the real file, which the guard refuses.
"""

import contextlib
import itertools
import os
import shutil
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

# No run writes in these, and they are large.
_ALWAYS_LINKED = (".git", ".hg", ".venv", "venv", ".tox", ".asv", "node_modules", "__pycache__")


@dataclass
class Budget:
    """How much may still be copied. The rest is linked."""

    entries: int
    bytes: int
    is_exceeded: bool = False

    def take(self, entries: int = 0, size: int = 0) -> bool:
        if entries > self.entries or size > self.bytes:
            self.is_exceeded = True
            return False
        self.entries, self.bytes = self.entries - entries, self.bytes - size
        return True


@dataclass
class Mirror:
    """The stand-in below `root`. Every other path here is a real one."""

    root: Path
    budget: Budget
    within_budget: Collection[Path]  # Folders whose content is copied while the budget lasts.
    whole: Collection[Path]  # Files and folders that are copied whatever their size.
    opened: Collection[Path]  # Folders in which new files can be made.
    linked: Collection[Path]  # Folders that the run may really change.

    def of(self, path: Path) -> Path:
        return self.root / path.relative_to("/")

    def build(self) -> None:
        named = [*self.within_budget, *self.whole, *self.opened]
        on_the_way = {parent for path in named for parent in path.parents}.union(named)
        waiting = deque([Path("/")])  # Breadth first, so that the budget goes to what is near.
        self.root.mkdir()
        while waiting:
            for path in _entries(waiting.popleft(), on_the_way):
                if path.is_symlink():
                    self._repeat_link(path)
                elif path in self.linked or not (path in on_the_way or self._is_copied(path)):
                    self.of(path).symlink_to(path)
                elif path.is_dir():
                    self.of(path).mkdir()
                    waiting.append(path)
                else:
                    shutil.copy2(path, self.of(path))

    def _is_copied(self, path: Path) -> bool:
        if self.root.is_relative_to(path) or not os.access(path, os.R_OK):
            return False
        if any(map(path.is_relative_to, self.whole)):
            return path.is_dir() or path.is_file()
        if path.name in _ALWAYS_LINKED or not any(map(path.is_relative_to, self.within_budget)):
            return False
        if path.is_dir():
            with os.scandir(path) as entries:
                count = len(list(itertools.islice(entries, self.budget.entries + 1)))
            return self.budget.take(entries=count)
        return path.is_file() and self.budget.take(size=path.stat().st_size)

    def _repeat_link(self, link: Path) -> None:
        """A link leads to the stand-in of its target, which may be a copy."""
        self.of(link).symlink_to(self.of(Path(os.path.realpath(link))))


def _entries(folder: Path, known: Collection[Path]) -> set[Path]:
    """A folder's entries. Of one that may not be listed, such as /home, the known ones."""
    with contextlib.suppress(OSError):
        return set(folder.iterdir())
    return {path for path in known if path.parent == folder != path and path.exists()}
