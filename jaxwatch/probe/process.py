"""Starting Python so that the user's settings cannot change what is measured."""

import os
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

_JAX_SETTINGS = ("JAX_", "XLA_", "TF_", "PJRT_", "ENABLE_PJRT_")


def without_jax_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Drops compilation caches, XLA flags, 64-bit mode and the like, and selects the CPU."""
    kept = {name: value for name, value in variables.items() if not name.startswith(_JAX_SETTINGS)}
    return {**kept, "JAX_PLATFORMS": "cpu"}


def drop_own_jax_settings() -> None:
    clean = without_jax_settings(os.environ)
    os.environ.clear()
    os.environ.update(clean)


@dataclass(frozen=True)
class Interpreter:
    executable: str
    paths: tuple[str, ...]

    def variables(self) -> dict[str, str]:
        kept = {
            name: value
            for name, value in without_jax_settings(os.environ).items()
            if not name.startswith(("PYTHON", "ASV_PYTHONPATH"))
        }
        return {
            **kept,
            "PYTHONPATH": os.pathsep.join(self.paths),
            "PYTHONSAFEPATH": "1",  # Or the current folder's scan_impls would shadow the commit's.
            "PYTHONNOUSERSITE": "1",
            "PYTHONHASHSEED": "0",  # Set order reaches the count of Python calls.
            "PYTHONUTF8": "1",
        }

    def run(self, *args: str, timeout: float) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.executable, *args],
            env=self.variables(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"
