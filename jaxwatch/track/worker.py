"""The two functions that run inside a Dask worker. The rest comes with each bundle."""

import contextlib
import os
import platform
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from distributed import Status, get_worker

from jaxwatch.builds import sources
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir, scratch_folder
from jaxwatch.track import machines

_POLL_SECONDS = 1.0
_one_at_a_time = threading.Lock()  # Whatever the worker's threads, and however many clients.


def describe() -> tuple[str, machines.Description]:
    """Return this worker's host name and its hardware."""
    return platform.node(), machines.hardware()


def run_bundle(bundle: bytes) -> dict[str, bytes]:
    """Do a bundle's assignment, and return the files that this left in the machine's results."""
    with _one_at_a_time, scratch_folder(cache_dir() / "bundle") as root:
        for name, content in sources.read_tar(bundle).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        _run_in(root)
        return {path.name: path.read_bytes() for path in root.glob("results/*/[!.]*")}


def _run_in(root: Path) -> None:
    """Run the bundle in a process of its own, which ends when this one stops waiting for it."""
    # So that it runs the bundle's jaxwatch, and not the worker's.
    path = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [sys.executable, "-m", "jaxwatch.cli.bundle"],
            env={**os.environ, "PYTHONPATH": path, "JAXWATCH_CACHE_DIR": str(cache_dir())},
            cwd=root,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        while process.poll() is None and _is_still_wanted():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        if process.returncode != 0:
            output.seek(0)
            last_words = output.read().decode(errors="replace").strip().splitlines()[-5:]
            raise JaxwatchError("\n".join(last_words) or "its process was ended")


def _is_still_wanted() -> bool:
    """Return whether a client still waits for this task, which Dask marks but cannot stop."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    is_closing = worker.status not in (Status.running, Status.paused, Status.closing_gracefully)
    return task is not None and task.state != "cancelled" and not is_closing
