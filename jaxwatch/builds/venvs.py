"""One virtual environment for each jaxlib, and the trial import that vouches for a pairing."""

import json
import logging
from pathlib import Path

from jaxwatch.builds import backends, disk, sources
from jaxwatch.builds.interpreter import find_python, run_uv
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import cache_dir, new_folder, require_room, short_digest, write_whole
from jaxwatch.probe.limits import ProbeFailure
from jaxwatch.probe.process import NO_DEVICE_STATUS, Interpreter, backend, describe_exit

log = logging.getLogger(__name__)

# What the suite and the probe need beside JAX, the last two to export. No date cut-off applies.
TOOLS = ("asv_runner==0.3.2", "psutil==7.2.2", "absl-py==2.5.1", "flatbuffers==26.12.11")
IMPORT_TIMEOUT_SECONDS = 300


def folder_for(pins: dict[str, str]) -> Path:
    key = short_digest(sorted(pins.items()), TOOLS, find_python())
    return cache_dir() / "environments" / f"jaxlib-{pins['jaxlib']}-{key}"


def install(pins: dict[str, str]) -> Path:
    venv = folder_for(pins)
    if not venv.exists():
        disk.require_room_for(1)
        requirements = [f"{name}=={version}" for name, version in sorted(pins.items())]
        log.info("Installing %s", ", ".join(requirements))
        with new_folder(venv) as draft:
            run_uv("venv", "--no-project", "--relocatable", "--python", find_python(), draft)
            run_uv(
                "pip", "install", "--python", draft, "--only-binary=:all:", *requirements, *TOOLS
            )
            sources.compile_folder(draft / "lib", "-x", "site-packages/.*/tests/")
    return venv


def verified_packages(venv: Path, jax_tree: Path, interpreter: Interpreter) -> dict[str, str]:
    note = venv / "verified" / f"{jax_tree.name}.json"
    if not note.exists() or backend() != "cpu":  # A device can go away.
        write_whole(note, json.dumps(identify(interpreter)))
    return dict(json.loads(note.read_text()))


def identify(interpreter: Interpreter) -> dict[str, str]:
    """Import JAX and run one small program, since a wrong jaxlib often fails only on first use."""
    backends.chosen_backend()
    return dict(json.loads(run_trial(interpreter, "-m", "jaxwatch.probe.identify")))


def run_trial(interpreter: Interpreter, *args: str) -> str:
    """The last line printed. Raises BrokenRevision if the process fails."""
    try:
        done = interpreter.run(*args, timeout=IMPORT_TIMEOUT_SECONDS)
    except ProbeFailure as failure:
        raise BrokenRevision(f"it cannot be imported: {failure}") from None
    printed = done.stdout.strip().rpartition("\n")[2]
    if done.returncode == NO_DEVICE_STATUS and backend() != "cpu":
        raise backends.no_device(printed)
    if done.returncode:
        require_room()
        last_line = done.stderr.strip().rpartition("\n")[2]
        ending = f"the process {describe_exit(done.returncode)}"
        reason = last_line if done.returncode > 0 and last_line else ending
        raise BrokenRevision(f"it cannot be imported and run: {reason}")
    return printed
