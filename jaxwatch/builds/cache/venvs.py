"""One virtual environment for each jaxlib, and the trial import that vouches for a pairing."""

import contextlib
import json
import logging
import platform
from pathlib import Path

from packaging.version import Version

from jaxwatch.builds.cache import disk, seals, trees
from jaxwatch.builds.cache.stacks import clear_executable_stacks
from jaxwatch.builds.packages.index_settings import hide_passwords, jax_index
from jaxwatch.builds.packages.pythons import find_python
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.builds.releases import backends
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, new_folder, require_room, short_digest, write_whole
from jaxwatch.probe.caller.interpreter import Interpreter, describe_exit
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.probe.variables import NO_DEVICE_STATUS

log = logging.getLogger(__name__)

# What the suite and the probe need beside JAX, the last two to export. No date cut-off applies.
TOOLS = ("asv_runner==0.3.2", "psutil==7.2.2", "absl-py==2.5.1", "flatbuffers==26.12.11")
IMPORT_TIMEOUT_SECONDS = 300
_LAST_FOR_INTEL_MACS = Version("0.4.38")


class LacksWheels(JaxwatchError):
    """No index has a jaxlib, or what it needs, for this machine and this Python."""


def folder_for(pins: dict[str, str], python: str) -> Path:
    key = short_digest(sorted(pins.items()), TOOLS, find_python(python), seals.SEAL_FILE)
    return cache_dir() / "environments" / f"jaxlib-{pins['jaxlib']}-{key}"


def install(pins: dict[str, str], python: str) -> Path:
    """Never raises BrokenRevision: each of these packages has been published."""
    venv = folder_for(pins, python)
    # Its files are links to those in uv's cache, which may so be damaged too.
    fresh = ["--no-cache"] * seals.remove_if_damaged(venv)
    if not venv.exists():
        _require_a_platform_with_wheels(Version(pins["jaxlib"]))
        disk.require_room_for(1)
        requirements = [f"{name}=={version}" for name, version in sorted(pins.items())]
        log.info("Installing %s", ", ".join(requirements))
        with new_folder(venv) as draft:
            run_uv("venv", "--no-project", "--relocatable", "--python", find_python(python), draft)
            _install_packages(["--python", str(draft), "--only-binary=:all:", *fresh], requirements)
            clear_executable_stacks(draft / "lib")
            trees.compile_folder(draft / "lib", "-x", "site-packages/.*/tests/", python=python)
            seals.seal(draft)
    return venv


def _install_packages(options: list[str], requirements: list[str]) -> None:
    install = ("pip", "install", *options)
    try:
        run_uv(*install, *requirements, *TOOLS)
    except BrokenRevision as error:
        # JAX deletes its old releases' wheels from the public index.
        own = [text for text in requirements if text.startswith("jax")]
        try:
            run_uv(*install, "--no-deps", *own, only_index=jax_index())
            run_uv(*install, *(text for text in requirements if text not in own), *TOOLS)
        except (BrokenRevision, JaxwatchError):
            raise LacksWheels(
                "The package index lacks a wheel for this machine, and it was not to be had from "
                f"{hide_passwords(jax_index())}. Set PIP_INDEX_URL, UV_DEFAULT_INDEX or "
                f"JAXWATCH_JAX_INDEX to an index that has it. uv said that {error}"
            ) from None


def _require_a_platform_with_wheels(jaxlib: Version) -> None:
    is_intel_mac = (platform.system(), platform.machine()) == ("Darwin", "x86_64")
    if is_intel_mac and jaxlib > _LAST_FOR_INTEL_MACS:
        raise LacksWheels(
            f"JAX has no jaxlib after {_LAST_FOR_INTEL_MACS} for Intel Macs, so measure {jaxlib} "
            "on Linux or on Apple silicon."
        )


def verified_packages(venv: Path, jax_tree: Path, interpreter: Interpreter) -> dict[str, str]:
    note = venv / "verified" / f"{jax_tree.name}.json"
    if interpreter.conditions.backend == "cpu":  # A device can go away.
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads(note.read_text()))
    write_whole(note, json.dumps(packages := identify(interpreter)))
    return packages


def identify(interpreter: Interpreter) -> dict[str, str]:
    """Import JAX and run one small program, since a wrong jaxlib often fails only on first use."""
    return dict(json.loads(run_trial(interpreter, "-m", "jaxwatch.probe.measuring.identify")))


def run_trial(interpreter: Interpreter, *args: str) -> str:
    """The last line printed. Raises BrokenRevision if the process fails."""
    try:
        done = interpreter.run(*args, timeout=IMPORT_TIMEOUT_SECONDS)
    except ProbeFailure as failure:
        raise BrokenRevision(f"it cannot be imported: {failure}") from None
    printed = done.stdout.strip().rpartition("\n")[2]
    if done.returncode == NO_DEVICE_STATUS and interpreter.conditions.backend != "cpu":
        raise backends.no_device(interpreter.conditions.backend, printed)
    if done.returncode:
        require_room()
        last_line = done.stderr.strip().rpartition("\n")[2]
        ending = f"the process {describe_exit(done.returncode)}"
        reason = last_line if done.returncode > 0 and last_line else ending
        raise BrokenRevision(f"it cannot be imported and run: {reason}")
    return printed
