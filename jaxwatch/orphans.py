"""Ends what a run started, however the run itself ends.

After SIGKILL a process cleans up nothing, and git, uv and asv's benchmark processes would go on.
So a guard waits on a pipe that closes with the run, and then ends whatever inherited its mark.
"""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def no_orphans() -> Iterator[None]:
    mark = f"JAXWATCH_RUN_{uuid.uuid4().hex}"
    with subprocess.Popen(
        [sys.executable, "-P", __file__, mark, str(os.getsid(0))],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Out of reach of a signal to the run's process group.
    ):
        os.environ[mark] = "1"
        try:
            yield
        finally:
            del os.environ[mark]


def _marked(mark: str, session: int, since: float) -> list[psutil.Process]:
    """A process that left the session, such as a browser, means to stay."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_candidate = os.getsid(process.pid) == session and process.create_time() >= since
            if is_candidate and mark in process.environ():
                found.append(process)
    return found


def _guard(mark: str, session: int) -> None:
    since = psutil.Process().create_time()
    sys.stdin.buffer.read()
    while orphans := _marked(mark, session, since):  # One may have started another meanwhile.
        for orphan in orphans:
            with suppress(psutil.Error):
                orphan.kill()


if __name__ == "__main__":
    _guard(sys.argv[1], int(sys.argv[2]))
