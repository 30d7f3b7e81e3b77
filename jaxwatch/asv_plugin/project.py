"""The asv project in the current folder, shared by everything that one command does."""

import functools
from pathlib import Path
from typing import Any

from jaxwatch.errors import JaxwatchError
from jaxwatch.history.environments import Environments
from jaxwatch.history.revisions import History


@functools.cache
def history() -> History:
    return History(Path.cwd())  # asv changes to the folder of its configuration.


def environments(conf: Any) -> Environments:
    pinned_jax = getattr(conf, "pinned_jax", None)
    if not isinstance(pinned_jax, str):
        raise JaxwatchError('asv.conf.json needs a release for "pinned_jax", such as "0.12.1".')
    return _environments(pinned_jax)


@functools.cache
def _environments(pinned_jax: str) -> Environments:
    return Environments(history(), pinned_jax)
