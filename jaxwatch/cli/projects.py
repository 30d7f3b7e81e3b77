"""Finds and opens the project of one of jaxwatch's own commands."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from jaxwatch.asv_plugin import console
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir
from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.project import CONFIG_FILE, Config, Project
from jaxwatch.workloads import shipped


@contextlib.contextmanager
def own_project() -> Iterator[Project]:
    """The project that the current folder belongs to. An error exits with 2."""
    with console.clear_errors(2):
        if not (root := _find_root()):
            raise JaxwatchError(
                f"There is no jaxwatch project here: no {CONFIG_FILE} that names the plug-in. "
                "Run this in a checkout, or make a project with 'jaxwatch init DIR'."
            )
        with _opened(root, Config.read(root / CONFIG_FILE)) as project:
            yield project


def any_project(conditions: Conditions | None = None) -> contextlib.AbstractContextManager[Project]:
    """The current folder's project, or else one in the cache, with the shipped suite."""
    if root := _find_root():
        return _opened(root, Config.read(root / CONFIG_FILE), conditions=conditions)
    config = Config.read(shipped.folder() / CONFIG_FILE)
    # A checkout's record is there to be read too.
    suite = {
        k: str(shipped.folder() / getattr(config, k)) for k in ("benchmark_dir", "results_dir")
    }
    return _opened(cache_dir() / "workspace", config.model_copy(update=suite), True, conditions)


def _find_root() -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        # A library may keep an asv project of its own above the case.
        if (folder / CONFIG_FILE).is_file() and b"jaxwatch" in (folder / CONFIG_FILE).read_bytes():
            return folder
    return None


@contextlib.contextmanager
def _opened(
    root: Path, config: Config, is_shared: bool = False, conditions: Conditions | None = None
) -> Iterator[Project]:
    """Changes to its folder, as asv does."""
    clone = Path(os.environ.get("JAXWATCH_JAX_REPO") or os.devnull)
    if clone.is_dir():
        os.environ["JAXWATCH_JAX_REPO"] = str(clone.resolve())
    root.mkdir(parents=True, exist_ok=True)
    typed_in = Path.cwd()
    with contextlib.chdir(root):
        console.start_without_asv()
        try:
            project = Project(root, config, is_shared, conditions)
            project.history.typed_in = typed_in
            if is_shared:
                project.history.serve_without_a_project(typed_in)
            yield project
        finally:
            console.end_line()
