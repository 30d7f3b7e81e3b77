"""`asv compare` and `asv show`. asv prints these tables itself, from the store's files."""

import functools
import logging
from pathlib import Path
from typing import Any

from asv import util

from jaxwatch.asv_plugin.patches import ORIGINAL, patched
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.errors import JaxwatchError
from jaxwatch.project import Project
from jaxwatch.store.folder import Store
from jaxwatch.store.formats import UnreadableFile
from jaxwatch.track import machines

log = logging.getLogger(__name__)


def show(project: Project, conf: Any, args: Any) -> None:
    """List what is stored."""
    _print_with_asv("asv show", project, conf, args)


def compare(project: Project, conf: Any, args: Any) -> None:
    """Print one machine's plain values of two revisions side by side."""
    project.history.stay_offline()
    if not args.machine and len(project.store.machines()) > 1:
        args.machine = _machine_with_both(project, args.revision1, args.revision2)
        log.info("These are the results of '%s'. --machine chooses another's.", args.machine)
    _print_with_asv("asv compare", project, conf, args)


def _machine_with_both(project: Project, one: str, other: str) -> str:
    """Choose a machine that has results of both revisions: this one, or else the fullest."""
    store, own = project.store, machines.own(project)["machine"]
    commits = [project.history.resolve(name).commit for name in (one, other)]
    fit = [name for name in store.machines() if all(any(store.results(name, c)) for c in commits)]
    if not fit:
        raise JaxwatchError(
            f"No machine has plain values of both {one} and {other}. "
            "Measure them with 'asv run', or see the upgrade check of 'asv publish'."
        )
    return max(fit, key=lambda name: (name == own, len(store.result_paths(name))))


def _print_with_asv(command: str, project: Project, conf: Any, args: Any) -> None:
    project.history.stay_offline()  # What was measured is here already.
    conf.dvcs, conf.repo = JaxRepo.dvcs, project  # asv makes its repository from these two.
    with patched(load_json=functools.partial(_load_json, project.store)):
        ORIGINAL[command](conf, args)


def _load_json(store: Store, path: str, api_version: int | None = None, **options: Any) -> Any:
    """Read a file for asv, whose own reader takes no BOM and lets a wrong shape crash it."""
    try:
        content = store.checked_json(Path(path).absolute())
    except UnreadableFile as error:
        raise util.UserError(str(error)) from None  # asv then names it, and goes on.
    if content is None:
        return ORIGINAL["load_json"](path, api_version, **options)
    return content if api_version is None else {k: v for k, v in content.items() if k != "version"}
