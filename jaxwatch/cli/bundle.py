"""What a Dask worker runs in an unpacked bundle."""

import os
import threading

from jaxwatch.cli.projects import own_project
from jaxwatch.track.bundle import unpack_assignment, variables_in_bundle


def _end_with_the_worker() -> None:
    os.read(0, 1)  # The worker holds the other end of this pipe, and never writes.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    os.environ.update(variables_in_bundle())
    with own_project() as project, project.measuring_alone():
        unpack_assignment(project).run(project)
