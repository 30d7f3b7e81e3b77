"""The scratch area of one run, and the private view of the user's files that it starts from."""

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from jaxwatch.probe.sandbox import restrict
from jaxwatch.probe.sandbox.mirror import Budget, Mirror

# With a guard, a mirror only has to be quick. Without one, it has to be complete.
_QUICK_COPY, _LARGEST_COPY = (400, 20_000_000), (20_000, 1_000_000_000)
# The variables by which libraries find a folder for their caches.
_NAMES_A_CACHE = re.compile(
    r"XDG_(CACHE|CONFIG|DATA|STATE)_HOME|(HF|TORCH|KERAS|TRITON)_HOME|MPLCONFIGDIR|TFDS_DATA_DIR"
    r"|(?!JAXWATCH_|UV_|PIP_)\w+_CACHE(_DIR|_PATH)?"
)
_SYSTEMS_OWN = ("/proc", "/dev/shm")  # For resetting the peak of memory, and for semaphores.


class CannotProtect(OSError):
    """No run can be kept away from the user's files. The message names the cause and the fix."""


@dataclass(frozen=True)
class Access:
    """What one run may do with the file system and the network."""

    folders: Sequence[str] = ()  # The user's, of which it gets a private view.
    allowed: Sequence[str] = ()  # Those that the user lets it change for real.
    ours: Sequence[str] = ()  # jaxwatch's own folders, through which it answers.
    copied: Sequence[str] = ()  # Paths that it must be able to change in its view.
    replaced: Mapping[str, str] = field(default_factory=dict)  # Texts that it sees at these paths.
    is_offline: bool = False


class Sandbox:
    """One run's scratch area. The run begins with `restrict.restrict(sandbox.plan)`."""

    def __init__(self, protection: str, access: Access, is_mirrored: bool = False) -> None:
        """`is_mirrored` asks for a mirror even where an overlay could be had."""
        self._access, self._allowed = access, _real(access.allowed)
        self._folders = self._not_allowed(_real(access.folders))
        self._scratch = Path(tempfile.mkdtemp(prefix="jaxwatch-")).resolve()
        self._views: dict[Path, Path] = {}  # For a real folder: where the run's changes to it go.
        self.mirror: Mirror | None = None
        own, temporary = self._made("run"), self._made("run/tmp")
        ours = _real([*access.ours, *_SYSTEMS_OWN])
        self.plan = restrict.Plan(
            protection=protection,
            overlays=[],
            writable=list(map(str, [own, *ours, *self._allowed])),
            is_offline=access.is_offline,
            variables={"TMPDIR": str(temporary)},
            start_in=str(self._made("run/start")),
        )
        try:
            is_laid = protection == "namespace" and not is_mirrored and self._lay_overlays(ours)
            if not is_laid:
                self._build_mirror(own / "root", is_guarded=protection != "copy")
            for path, text in access.replaced.items():
                self._replace(Path(path), text)
        except BaseException:
            self.close()
            raise
        self._at_start = dict(self._listing()) if access.replaced else {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for parent, folders, _ in os.walk(self._scratch):  # A run may have locked its own folders.
            for folder in (Path(parent, name) for name in folders):
                with contextlib.suppress(OSError):
                    if not (folder.is_symlink() or os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
                        folder.chmod(0o700)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def inside(self, path: str) -> str:
        """The name under which the run finds one of the user's paths."""
        is_private = any(map(Path(path).is_relative_to, self._folders))
        return str(self.mirror.of(Path(path))) if self.mirror and is_private else path

    def is_private(self, path: Path) -> bool:
        """Whether a mirror could hold a copy of it, which a run may then change."""
        return any(map(path.is_relative_to, [*self._folders, *_homes().values()]))

    def with_real_paths(self, text: str) -> str:
        return text.replace(str(self.mirror.root), "") if self.mirror else text

    def around(self, *command: str, start_in: str = "") -> list[str]:
        """A command that runs the given one in this sandbox."""
        plan = self.plan | {"start_in": self.inside(start_in) or self.plan["start_in"]}
        return [sys.executable, "-I", "-S", restrict.__file__, json.dumps(plan), *command]

    def changed_files(self) -> list[str]:
        """For a run with replaced files: which of the user's files it would have changed."""
        now = dict(self._listing())
        changed = {path for path, _ in now.items() ^ self._at_start.items()}
        return sorted(str(path) for path in changed if self._is_the_users(path))

    def _lay_overlays(self, ours: Sequence[Path]) -> bool:
        """Plan an overlay on each private folder. False where one would hide another mount."""
        temporary = _real(["/tmp", "/var/tmp", tempfile.gettempdir()])
        private = {*self._folders, *self._not_allowed([*temporary, *_homes().values()])}
        mounts = _mount_points()
        for folder in sorted(private.difference(ours)):
            outer = max((p for p in folder.parents if p in private or p in ours), default=None)
            if outer in private:
                continue
            if any(folder in mount.parents for mount in mounts):
                self._views.clear()
                return False
            self._views[folder] = self._made(f"changes{len(self._views)}")
        self.plan["overlays"] = [
            (str(folder), str(changes), str(self._made(f"{changes.name}-work")))
            for folder, changes in self._views.items()
        ]
        return True

    def _build_mirror(self, root: Path, is_guarded: bool) -> None:
        homes = {name: path for name, path in _homes().items() if self._not_allowed([path])}
        usual = [Path.home() / name for name in (".cache", ".config")]
        self.mirror = Mirror(
            root,
            Budget(*(_QUICK_COPY if is_guarded else _LARGEST_COPY)),
            within_budget=self._folders,
            whole=[Path(path) for path in self._access.copied],
            opened=[*homes.values(), *_real(usual), *(path.parent for path in self._allowed)],
            linked=self._allowed,
        )
        self.mirror.build()
        if self.mirror.budget.is_exceeded and not is_guarded:
            raise CannotProtect(
                f"{' or '.join(map(str, self._folders))} holds over {_LARGEST_COPY[0]:,} files or "
                f"{_LARGEST_COPY[1] / 1e9:g} GB. This system offers no sandbox, so each run needs "
                "a copy of it. Keep the data in another folder, or run this on Linux 6.2 or later."
            )
        self._views[Path("/")] = root
        self.plan["variables"] |= {name: str(self.mirror.of(path)) for name, path in homes.items()}

    def _replace(self, path: Path, text: str) -> None:
        folder = max(folder for folder in self._views if folder in path.parents)
        private = self._views[folder] / path.relative_to(folder)
        private.parent.mkdir(parents=True, exist_ok=True)
        private.unlink(missing_ok=True)  # In a mirror it may be a link to the user's file.
        private.write_text(text, "utf-8")

    def _listing(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        """By its real path, each private file's size and time, and each folder that is new."""
        for folder, view in self._views.items():
            for parent, folders, files in os.walk(view):
                for private in (Path(parent, name) for name in folders + files):
                    real, status = folder / private.relative_to(view), private.lstat()
                    if private.name in files or not real.is_dir():
                        yield real, (status.st_size, status.st_mtime_ns)

    def _is_the_users(self, path: Path) -> bool:
        """False for what libraries keep in caches, and for new temporary files."""
        home = Path.home().resolve()
        if "__pycache__" in path.parts:
            return False
        if path.is_relative_to(home) and str(path.relative_to(home)).startswith("."):
            return any(home != folder in path.parents for folder in self._folders)
        return path.exists() or any(map(path.is_relative_to, [*self._folders, home]))

    def _not_allowed(self, folders: Sequence[Path]) -> list[Path]:
        return [each for each in folders if not any(map(each.is_relative_to, self._allowed))]

    def _made(self, name: str) -> Path:
        (self._scratch / name).mkdir()
        return self._scratch / name


def _homes() -> dict[str, Path]:
    """By its variable, each folder in which libraries expect to keep files of their own."""
    names = ["HOME", *filter(_NAMES_A_CACHE.fullmatch, os.environ)]
    found = {name: _real([os.environ.get(name, "")]) for name in names}
    return {name: paths[0] for name, paths in found.items() if paths and paths[0] != Path("/")}


def _real(paths: Sequence[str | Path]) -> list[Path]:
    """The folders among these that exist, by their names without links."""
    return list(dict.fromkeys(Path(p).resolve() for p in paths if p and os.path.isdir(p)))  # noqa: PTH112


def _mount_points() -> list[Path]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    escaped = (line.split(b" ")[4] for line in lines)
    return [Path(os.fsdecode(each.decode("unicode_escape").encode("latin-1"))) for each in escaped]
