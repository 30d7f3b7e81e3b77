"""`jaxwatch init DIR`: a project with a copy of the shipped suite."""

from pathlib import Path

from jaxwatch.builds import sources
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.project import CONFIG_FILE
from jaxwatch.workloads import shipped

_EXAMPLE = '''"""An example. Each file here with a `build` function is a benchmark."""

import jax.numpy as jnp
from jax import lax

SIZES = [1_000, 10_000, 100_000]


def build(size):
    def running_total(xs):
        return lax.scan(lambda total, x: (total + x, total), 0.0, xs)[1]

    return running_total, (jnp.ones(size),)
'''


def create_project(folder: Path) -> None:
    """Copy the shipped suite into a new project, with an example case."""
    files = {
        **sources.inside("benchmarks", sources.read_folder(shipped.folder() / "benchmarks")),
        CONFIG_FILE: (shipped.folder() / CONFIG_FILE).read_bytes(),  # Last: it marks a project.
    }
    if folder.exists() and not folder.is_dir():
        raise JaxwatchError(f"{folder} is a file. Name a folder.")
    for taken in (CONFIG_FILE, "benchmarks"):
        if (folder / taken).exists():
            raise JaxwatchError(f"{folder / taken} exists already. Name a new or empty folder.")
    if not any(folder.glob("cases/*.py")):
        write_whole(folder / "cases/running_total.py", _EXAMPLE)
    if not (folder / ".gitignore").exists():
        write_whole(folder / ".gitignore", ".asv/\n__pycache__/\n")
    for name, content in files.items():
        write_whole(folder / name, content)
