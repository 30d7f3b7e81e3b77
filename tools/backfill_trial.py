"""Backfills a history with three planted steps, really measuring, and says what that took.

Usage: .venv/bin/python tools/backfill_trial.py [COMMITS]
"""

import sys
import tempfile
import time
from pathlib import Path

from backfill_fixture import PLANTED, SHOWS_IN, build
from backfill_project import Copy

from jaxwatch.files import cache_dir


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commits = build(Path(folder, "upstream"), count)
        copy = Copy(Path(folder), Path(folder, "upstream"), cache_dir())
        selection = [word for pattern in SHOWS_IN.values() for word in ("-b", pattern)]
        began = time.monotonic()
        output = copy.run("jaxwatch", "backfill", "jax/main", *selection)
        seconds, measured = time.monotonic() - began, {commit for commit, _ in copy.rows()}
    pinned = [name for name in PLANTED if f"{commits[name][:8]} <{name}>" in output]
    print(output)
    print(f"{len(pinned)} of {len(PLANTED)} steps pinned among {count:,} commits,", end=" ")
    print(f"by measuring {len(measured)} of them in {seconds:.0f} s.")
    sys.exit(len(pinned) < len(PLANTED))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
