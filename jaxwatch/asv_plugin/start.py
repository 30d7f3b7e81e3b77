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
from jaxwatch.errors import JaxwatchError


@contextlib.contextmanager
def asv_project() -> Iterator[Any]:
    """Yields the configuration of the project that the current folder belongs to."""
    with clear_errors(2):
        folders = [Path.cwd(), *Path.cwd().parents]
        root = next((folder for folder in folders if (folder / "asv.conf.json").exists()), None)
        if root is None:
            raise JaxwatchError("There is no asv.conf.json here. Run this in a jaxwatch checkout.")
        os.chdir(root)
        asv_log.enable()
        asv_plugin.setup()
        try:
            yield Config.load()
        finally:
            asv_log.flush()


def end_log_line() -> None:
    asv_log.flush()
