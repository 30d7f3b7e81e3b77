"""Checks on a known program that JAX still tells jaxwatch what it compiles and runs.

The hooks are private to JAX. Where a release has moved one, every count would read 0.
"""

import re

import jax
import numpy as np

from jaxwatch.probe.case_text import BadCase
from jaxwatch.probe.measuring.instruments.phases import Phases
from jaxwatch.probe.measuring.instruments.watcher import Watcher

_FIRST_WITH_ALL_HOOKS = (0, 4, 18)


def require_events(phases: Phases) -> None:
    """Raise unless compiling a new program is heard. That adds to the phases' counts."""
    before = phases.compilations()
    _run_known_program()
    if phases.compilations() == before:
        raise _outdated("the event for a compilation")


def require_watching(watcher: Watcher | None) -> None:
    """Raise unless a new program and its call are seen. That adds to the watcher's programs."""
    if tuple(map(int, re.findall(r"\d+", jax.__version__)[:3])) < _FIRST_WITH_ALL_HOOKS:
        return
    before = len(watcher.programs) if watcher else 0
    _run_known_program()
    if not (watcher and any(each.calls for each in watcher.programs[before:])):
        raise _outdated("the functions that compile and run a program")


def _run_known_program() -> None:
    with jax.disable_jit(False), jax.transfer_guard("allow"):  # Whatever the user's code has set.
        jax.block_until_ready(jax.jit(lambda x: x + 1)(np.float32(1)))


def _outdated(hook: str) -> BadCase:
    return BadCase(
        f"jaxwatch needs an update for jax {jax.__version__}, which has moved {hook}. That is no "
        "fault of your code or of JAX. Until then, compare earlier releases."
    )
