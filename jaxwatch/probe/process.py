"""Starting Python so that the user's settings cannot change what is measured."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxwatch.probe.limits import POLL_SECONDS, Watch, end_with_children
from jaxwatch.probe.tether import tethered

CHOSEN_SETTINGS = "JAXWATCH_SETTINGS"
JAX_SETTINGS = ("JAX_", "XLA_", "TF_", "PJRT_", "ENABLE_PJRT_")
_KEPT_OUTPUT_BYTES = 100_000
NO_DEVICE_STATUS = 3


def backend() -> str:
    return os.environ.get("JAXWATCH_BACKEND") or "cpu"


def without_jax_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Drops compilation caches, XLA flags, 64-bit mode and the like, and selects the back end."""
    kept = {name: value for name, value in variables.items() if not name.startswith(JAX_SETTINGS)}
    platforms = ",".join(dict.fromkeys([backend(), "cpu"]))  # Host callbacks need the CPU too.
    return {**kept, "JAX_PLATFORMS": platforms, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def drop_own_jax_settings() -> None:
    clean = without_jax_settings(os.environ)
    os.environ.clear()
    os.environ.update(clean)


@dataclass(frozen=True)
class Interpreter:
    executable: str
    paths: tuple[str, ...]
    # Where jax must come from, and the jaxlib's version. The measuring process checks both.
    expects: tuple[str, str] | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    python_variables: Mapping[str, str] = field(default_factory=dict)  # In place of those below.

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
            **self.python_variables,
            **({"JAXWATCH_EXPECTS": json.dumps(self.expects)} if self.expects else {}),
            CHOSEN_SETTINGS: json.dumps(dict(self.settings)),
            **self.settings,
        }

    def run(self, *args: str, timeout: float) -> subprocess.CompletedProcess[str]:
        return run_within_limits([self.executable, *args], self.variables(), timeout)


def run_within_limits(
    command: Sequence[str], variables: Mapping[str, str], timeout: float, cwd: str | None = None
) -> subprocess.CompletedProcess[str]:
    """Raises ProbeFailure at a limit. Unlike asv's timeout, this one is not reset by output."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        watch = Watch(timeout)
        process = subprocess.Popen(
            tethered(*command),
            cwd=cwd,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
        try:
            while process.poll() is None:
                watch.check(process.pid)
                time.sleep(POLL_SECONDS)
        finally:
            end_with_children(process)
        texts = []
        for stream in (out, err):
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _KEPT_OUTPUT_BYTES))
            texts.append(stream.read().decode(errors="replace"))
    return subprocess.CompletedProcess(command, process.returncode, *texts)


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"
