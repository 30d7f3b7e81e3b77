"""Translates between asv and jaxwatch. `patches.py` lists all that it changes in asv.

asv calls `setup` after reading asv.conf.json and before running a command.
"""

import functools


@functools.cache
def setup() -> None:
    from jaxwatch.asv_plugin import commands, console

    console.start()
    commands.install()
