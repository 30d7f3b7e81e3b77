"""What asv does before any command, for jaxwatch's own commands."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv.config import Config
from asv.console import log as asv_log

from jaxwatch import asv_plugin
from jaxwatch.asv_plugin.commands import clear_errors
from jaxwatch.asv_plugin.template import CONFIG_FILE, shipped
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir


@contextlib.contextmanager
def asv_project() -> Iterator[Any]:
    """Yields the configuration of the project that the current folder belongs to."""
    with clear_errors(2):
        root = _find_root()
        if root is None:
            raise JaxwatchError(
                f"There is no jaxwatch project here: no {CONFIG_FILE} that names the plug-in. "
                "Run this in a checkout, or make a project with 'jaxwatch init DIR'."
            )
        with _started_in(root):
            yield Config.load()


@contextlib.contextmanager
def any_project() -> Iterator[Any]:
    """Outside a project, the shipped suite stands in for one."""
    root = _find_root()
    home = root or shipped()
    with _started_in(root or cache_dir() / "workspace"):
        conf = Config.load(str(home / CONFIG_FILE))
        conf.benchmark_dir = str(home / conf.benchmark_dir)
        yield conf


def _find_root() -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        # A library may keep an asv project of its own above the case.
        if (folder / CONFIG_FILE).is_file() and b"jaxwatch" in (folder / CONFIG_FILE).read_bytes():
            return folder
    return None


@contextlib.contextmanager
def _started_in(root: Path) -> Iterator[None]:
    clone = Path(os.environ.get("JAXWATCH_JAX_REPO") or os.devnull)
    if clone.is_dir():
        os.environ["JAXWATCH_JAX_REPO"] = str(clone.resolve())
    root.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(root):
        asv_log.enable()
        asv_plugin.setup()
        try:
            yield
        finally:
            asv_log.flush()


def end_log_line() -> None:
    asv_log.flush()
