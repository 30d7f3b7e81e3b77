"""Teaches asv about JAX's history. The only code that touches asv's internals.

asv calls `setup` after reading asv.conf.json and before running a command. Importing `repo` and
`environment` registers their classes under the name "jaxwatch".
"""

import functools


@functools.cache
def setup() -> None:
    from jaxwatch.asv_plugin import commands, environment, repo  # noqa: F401

    commands.install()
