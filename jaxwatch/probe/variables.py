"""The variables and the file through which the caller sets up a measuring process."""

import os
from collections.abc import Mapping

BACKEND = "JAXWATCH_BACKEND"
CHOSEN_SETTINGS = "JAXWATCH_SETTINGS"  # Those of --env, as JSON.
EXPECTED_JAX = "JAXWATCH_EXPECTS"  # Where jax must come from, and the jaxlib's version.
OTHER_SCAN = "JAXWATCH_OTHER_SCAN"  # A scan of scan_impls, to use in place of JAX's.
INNER_LINES = "JAXWATCH_INNER_LINES"  # Set, a profile sees the lines within a custom primitive.
COMPILER_OPTIONS = "JAXWATCH_COMPILER_OPTIONS"  # As JSON: a function's name, and its options.
JAX_PREFIXES = ("JAX_", "XLA_", "TF_", "PJRT_", "ENABLE_PJRT_")
NO_DEVICE_STATUS = 3  # With which a trial import says that the back end is missing.
# Beside the probe, in a build of a library's own project: its packages, and where they are from.
STAMP_FILE, ON_DISK = "jaxwatch/library.json", "the working tree"


def asked_backend() -> str:
    """The back end that this process's own variables ask for."""
    return os.environ.get(BACKEND) or "cpu"


def without_jax_settings(variables: Mapping[str, str], backend: str) -> dict[str, str]:
    """Drop compilation caches, XLA flags, 64-bit mode and the like, and select the back end."""
    kept = {name: value for name, value in variables.items() if not name.startswith(JAX_PREFIXES)}
    platforms = ",".join(dict.fromkeys([backend, "cpu"]))  # Host callbacks need the CPU too.
    chosen = {"JAX_PLATFORMS": platforms, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return {**kept, **chosen, BACKEND: backend}
