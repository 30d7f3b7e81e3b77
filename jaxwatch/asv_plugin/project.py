"""The asv project in the current folder, shared by everything that one command does."""

import functools
import logging
from pathlib import Path
from typing import Any

from jaxwatch.builds import requirements
from jaxwatch.builds.environments import Environments
from jaxwatch.builds.revisions import History
from jaxwatch.errors import JaxwatchError
from jaxwatch.probe.limits import memory_limit

log = logging.getLogger(__name__)


@functools.cache
def history() -> History:
    try:  # Every command comes through here before it measures.
        memory_limit()
    except ValueError as error:
        raise JaxwatchError(f"The memory limit {error}") from None
    return History(Path.cwd())  # asv changes to the folder of its configuration.


def environments(conf: Any) -> Environments:
    pinned_jax = getattr(conf, "pinned_jax", None)
    if not isinstance(pinned_jax, str):
        raise JaxwatchError('asv.conf.json needs a release for "pinned_jax", such as "0.12.1".')
    return _environments(pinned_jax)


@functools.cache
def _environments(pinned_jax: str) -> Environments:
    listed = []
    for path in sorted(history().root.glob("cases/[!.]*.py")):
        try:
            listed += requirements.from_script(path)
        except JaxwatchError as error:
            log.warning("%s", error)
    libraries = requirements.without_fixed(listed)
    return Environments(history(), pinned_jax, libraries, may_lack_libraries=True)
