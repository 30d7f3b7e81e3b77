"""Starting Python so that the user's settings cannot change what is measured."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.probe.caller.conditions import Conditions
from jaxwatch.probe.caller.limits import POLL_SECONDS, Watch, end_with_children
from jaxwatch.probe.redaction import without_secrets
from jaxwatch.probe.sandbox import protections
from jaxwatch.probe.sandbox.run import Access, Sandbox
from jaxwatch.probe.variables import CHOSEN_SETTINGS, EXPECTED_JAX, without_jax_settings

_KEPT_OUTPUT_BYTES = 100_000


@dataclass(frozen=True)
class Interpreter:
    """A Python with one build's packages, and all that its processes start with."""

    executable: str
    paths: tuple[str, ...]  # The folders with `jax`, and with the probe and the checkouts.
    # Where jax must come from, and the jaxlib's version. The measuring process checks both.
    expects: tuple[str, str] | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    python_variables: Mapping[str, str] = field(default_factory=dict)  # In place of those below.
    libraries: tuple[str, ...] = ()  # Folders that come after `paths`.
    conditions: Conditions = field(default_factory=Conditions.chosen)

    def variables(self) -> dict[str, str]:
        kept = {
            name: value
            for name, value in without_jax_settings(os.environ, self.conditions.backend).items()
            if not name.startswith(("PYTHON", "ASV_PYTHONPATH"))
        }
        return {
            **kept,
            "PYTHONPATH": os.pathsep.join([*self.paths, *self.libraries]),
            "PYTHONSAFEPATH": "1",  # Or the current folder's scan_impls would shadow the commit's.
            "PYTHONNOUSERSITE": "1",
            "PYTHONHASHSEED": "0",  # Set order reaches the count of Python calls.
            "PYTHONUTF8": "1",
            **self.python_variables,
            **({EXPECTED_JAX: json.dumps(self.expects)} if self.expects else {}),
            CHOSEN_SETTINGS: json.dumps(dict(self.settings)),
            **(inherited := dict(self.conditions.inherited)),
            **self.settings,
            **_joined_flags(inherited, self.settings),
        }

    def sandbox(self, access: Access, is_mirrored: bool = False) -> Sandbox:
        """A new sandbox for one run, in which the user's own permissions apply too."""
        allowed, ours = self.conditions.allowed, [*access.ours, self.conditions.cache]
        if access.replaced:  # Code that jaxwatch has edited is trusted with nothing.
            access = replace(access, folders=[*access.folders, *allowed], is_offline=True)
            allowed = ()
        protection = protections.chosen(self.conditions.sandbox)
        return Sandbox(protection, replace(access, allowed=allowed, ours=ours), is_mirrored)

    def run(self, *arguments: str, timeout: float) -> subprocess.CompletedProcess[str]:
        """Run Python on code of jaxwatch's own. Raises ProbeFailure at a limit."""
        return self._run([self.executable, *arguments], self.variables(), timeout)

    def run_users_code(
        self,
        *arguments: str,
        timeout: float,
        access: Access,
        start_in: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run Python in a sandbox. Raises ProbeFailure at a limit."""
        with self.sandbox(access) as sandbox:
            own = map(sandbox.inside, arguments)
            command = sandbox.around(self.executable, *own, start_in=start_in)
            done = self._run(command, {**self.variables(), **(variables or {})}, timeout)
        done.stdout, done.stderr = (
            without_secrets(sandbox.with_real_paths(text), self.settings)
            for text in (done.stdout, done.stderr)
        )
        return done

    def _run(
        self, command: Sequence[str], variables: Mapping[str, str], timeout: float
    ) -> subprocess.CompletedProcess[str]:
        """Unlike asv's timeout, this one is not reset by output."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            watch = Watch(timeout, self.conditions.memory_limit)
            process = subprocess.Popen(
                command,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                process_group=0,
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


def _joined_flags(*settings: Mapping[str, str]) -> dict[str, str]:
    """XLA's flags add up, and of two for the same thing the later counts."""
    flags = [each["XLA_FLAGS"] for each in settings if "XLA_FLAGS" in each]
    return {"XLA_FLAGS": " ".join(flags)} if flags else {}


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"
