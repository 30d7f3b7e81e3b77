"""Times a move from one revision to another, beside stock asv's commands with pip.

Usage: .venv/bin/python tools/switch_speed.py

Both start with their downloads cached. jaxwatch has the jaxlibs installed, and meets each jax for
the first time, so its times include unpacking, bytecode, and the trial import.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.revisions.history import History

MOVES = [("same jaxlib", "0.5.1", "0.5.2"), ("another cached jaxlib", "0.5.1", "0.12.1")]
STOCK_COMMANDS = [  # asv's defaults for uninstalling, building and installing.
    "pip uninstall -y jax",
    "build",
    "pip wheel -w ../wheels .",
    "pip install --force-reinstall",
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["JAXWATCH_CACHE_DIR"] = str(scratch / "cache")
        for kind, start, end in MOVES:
            move_with_jaxwatch(scratch, end)  # Downloads, and installs the jaxlib.
            for kept_jax in ("trees", "blobs", "environments/*/verified"):
                for path in scratch.glob(f"cache/{kept_jax}"):
                    shutil.rmtree(path)
            move_with_jaxwatch(scratch, start)
            ours = seconds(partial(move_with_jaxwatch, scratch, end))
            stock = seconds(prepare_stock_move(scratch, start, end))
            print(f"{kind}, {start} to {end}: jaxwatch {ours:.1f} s, stock {stock:.1f} s")


def seconds(action: Callable[[], None]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def move_with_jaxwatch(scratch: Path, version: str) -> None:
    history = History(scratch)
    history.stay_offline()
    builds = Builds(history, version)
    builds.install(builds.of(history.resolve(version)))


def prepare_stock_move(scratch: Path, start: str, end: str) -> Callable[[], None]:
    home = scratch / f"stock-{end}"
    with tarfile.open(scratch / f"cache/sdists/jax-{end}.tar.gz") as archive:
        archive.extractall(home, filter="data")
    source = home / f"jax-{end}"
    subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)

    def run(*args: str | Path) -> None:
        command = [home / "venv/bin/python", "-m", *args]
        subprocess.run(command, cwd=source, check=True, capture_output=True)

    def move() -> None:
        *first_steps, install = (command.split() for command in STOCK_COMMANDS)
        for step in first_steps:
            run(*step)
        run(*install, *home.glob("wheels/jax-*.whl"))

    run("pip", "install", "build", "wheel", f"jax=={start}")
    run("pip", "download", "-d", home / "downloads", f"jax=={end}")
    return move


if __name__ == "__main__":
    main()
