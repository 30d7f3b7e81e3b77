"""Interrupts real runs at seeded moments, and fills their disk. Checks that nothing is lost.

Usage: .venv/bin/python tools/fault_trials.py [--kills 20] [--fills 1] [--seed 0] [--short]

The disk is a tmpfs in a private mount namespace. Where that is not allowed, a limit on the size
of files stands in for it. Linux only.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from backfill_fixture import build
from backfill_project import Copy

from jaxwatch.files import cache_dir

SELECTION = ("-b", r"\.Polyval\.track_(hlo_chars|stablehlo_chars|temp_bytes)\(1\)")
SELECTION_OF_TWO = (*SELECTION, "-b", r"\.Polyval\.track_compilations\(2\)")  # Two processes.
RUN = ("asv", "run", "jax/main~14..jax/main~12", *SELECTION_OF_TWO)
SHORT_RUN = ("asv", "run", "jax/main~13^!", *SELECTION_OF_TWO)
BACKFILL = ("jaxwatch", "backfill", "jax/main~15..jax/main~12", *SELECTION_OF_TWO)
PUBLISH = ("asv", "publish")
FIXTURE_COMMITS = 24
SIGNALS = (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL)
UNSHARE = ("unshare", "--user", "--map-root-user", "--mount")
IN_NAMESPACE = "FAULT_TRIALS_MAY_MOUNT"
ORPHAN_SECONDS = 3

Fault = Callable[[subprocess.Popen[str], Path], contextlib.AbstractContextManager[None]]


@dataclass(frozen=True)
class Scene:
    command: tuple[str, ...]
    lacking: tuple[str, ...] = ()  # The parts of the cache that it has to make first.

    def __str__(self) -> str:
        return " without ".join([" ".join(self.command[:2]), *self.lacking[:1]])


NEW_COMMITS = ("trees", "environments/*/verified")
SCENES = (
    Scene(RUN, ("blobs", *NEW_COMMITS)),
    Scene(BACKFILL),
    Scene(PUBLISH),
    Scene(RUN, NEW_COMMITS),
    Scene(BACKFILL, NEW_COMMITS),
    Scene(RUN),
    Scene(RUN, ("environments",)),
)


class Trials:
    def __init__(self, scratch: Path, is_short: bool) -> None:
        self._scratch, self._is_short, self._upstream = scratch, is_short, scratch / "upstream"
        build(self._upstream, FIXTURE_COMMITS)
        self._cache = cache_dir() if is_short else scratch / "warm cache"
        self._undisturbed: dict[Scene, tuple[float, dict[Any, str]]] = {}
        if not is_short:
            Copy(scratch / "warming", self._upstream, self._cache).run(*BACKFILL)

    def run(
        self, scene: Scene, share: float, fault: Fault, on_small_disk: bool
    ) -> list[str] | None:
        """What went wrong, with a fault after this share of the usual time. None if too late."""
        if scene not in self._undisturbed:
            with self._copy(scene, False) as copy:
                began = time.monotonic()
                copy.run(*scene.command)
                self._undisturbed[scene] = time.monotonic() - began, _values(copy)
        seconds, expected = self._undisturbed[scene]
        with self._copy(scene, on_small_disk) as copy:
            site = _site(copy)
            process = copy.start(*scene.command)
            time.sleep(share * seconds)
            finished = copy.rows()
            with fault(process, copy.root.parent):
                output = process.communicate()[0]
                orphans = _orphans(process.pid)
            if _has_ended(scene, copy, process) and _values(copy) == expected:
                return None
            print(f"at {share:.0%}, {len(finished)} values, exit {process.returncode}:", end=" ")
            stored, site_after = copy.rows(), _site(copy)
            copy.run(*scene.command)
            drafts = [path.name for path in copy.root.parent.rglob(".*.draft")]
            checks = {
                f"processes live on: {orphans}": orphans,
                f"a traceback:\n{output}": "Traceback" in output and "·" in output,
                "a finished result was lost": not _holds(stored, finished),
                "a failure was stored": any(
                    None in (r["result"] or [None]) for r in stored.values()
                ),
                "the site was damaged": site_after != site,
                "it measured again what it had": not _holds(copy.rows(), stored),
                "the resumed run has other values": _values(copy) != expected,
                f"drafts are left: {drafts}": drafts,
            }
        return [complaint for complaint, is_wrong in checks.items() if is_wrong]

    @contextlib.contextmanager
    def _copy(self, scene: Scene, on_small_disk: bool) -> Iterator[Copy]:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch)))
            if on_small_disk:
                subprocess.run(
                    ["mount", "-t", "tmpfs", "-o", "size=1g", "none", folder], check=True
                )
                stack.callback(subprocess.check_call, ["umount", "--lazy", str(folder)])
            cache = self._cache if self._is_short else folder / "cache"
            if not self._is_short:
                subprocess.run(
                    ["cp", "-a" if on_small_disk else "-al", self._cache, cache], check=True
                )
                for path in [path for part in scene.lacking for path in cache.glob(part)]:
                    shutil.rmtree(path)
            copy = Copy(folder, self._upstream, cache)
            if scene.command == PUBLISH:
                copy.run(*RUN)
                copy.run(*PUBLISH)
            yield copy


def killing(sent: signal.Signals) -> Fault:
    @contextlib.contextmanager
    def fault(process: subprocess.Popen[str], _: Path) -> Iterator[None]:
        # A terminal sends Ctrl-C to the whole group. The others come to the one process.
        (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
        yield

    return fault


@contextlib.contextmanager
def filling(process: subprocess.Popen[str], disk: Path) -> Iterator[None]:
    if not disk.is_mount():
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (512, 512))
        yield
        return
    with (disk / "filler").open("wb", buffering=0) as filler, contextlib.suppress(OSError):
        while filler.write(bytes(2**20)):
            pass
    yield
    (disk / "filler").unlink()


def _has_ended(scene: Scene, copy: Copy, process: subprocess.Popen[str]) -> bool:
    """A signal can still hit Python's exit. `asv run` is over then, and rightly starts anew."""
    is_note_gone = not any(copy.root.glob(".asv/unfinished/*"))
    return process.returncode == 0 or (scene.command[:2] == RUN[:2] and is_note_gone)


def _values(copy: Copy) -> dict[Any, str]:
    return {key: json.dumps(row["result"]) for key, row in copy.rows().items()}


def _holds(rows: dict[Any, Any], earlier: dict[Any, Any]) -> bool:
    """With the same time of measurement, too."""
    return all(json.dumps(rows.get(key)) == json.dumps(row) for key, row in earlier.items())


def _site(copy: Copy) -> dict[Path, bool]:
    return {path: path.stat().st_size > 0 for path in (copy.root / ".asv/html").rglob("*")}


def _orphans(session: int) -> list[str]:
    deadline = time.monotonic() + ORPHAN_SECONDS
    while True:
        alive = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(" ".join(process.cmdline()))
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def _may_mount() -> bool:
    trial = [*UNSHARE, "mount", "-t", "tmpfs", "none", tempfile.gettempdir()]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(trial, capture_output=True).returncode
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--fills", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="Only asv run, on the usual cache.")
    options = parser.parse_args()
    if IN_NAMESPACE not in os.environ and options.fills and _may_mount():
        os.execvpe(
            "unshare", [*UNSHARE, sys.executable, *sys.argv], {**os.environ, IN_NAMESPACE: ""}
        )
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

    scenes = (Scene(SHORT_RUN),) if options.short else SCENES
    rng, failed = random.Random(options.seed), 0
    kills = [(sent.name, killing(sent)) for sent in SIGNALS]
    full_disk: tuple[str, Fault] = ("Full disk", filling)
    trials = [
        *zip(range(options.fills), itertools.cycle(scenes), itertools.repeat(full_disk)),
        *zip(range(options.kills), itertools.cycle(scenes), itertools.cycle(kills)),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        runner = Trials(Path(scratch), options.short)
        for _, scene, (name, fault) in trials:
            share = rng.uniform(*((0.5, 0.85) if options.short else (0.05, 0.95)))
            print(f"{name} in {scene}:", end=" ", flush=True)
            on_small_disk = fault is filling and IN_NAMESPACE in os.environ
            while (complaints := runner.run(scene, share, fault, on_small_disk)) is None:
                share *= 0.7
            print("; ".join(complaints) or "nothing lost", flush=True)
            failed += bool(complaints)
    print(f"{len(trials) - failed} of {len(trials)} trials lost nothing.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
