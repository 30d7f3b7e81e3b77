"""Finds the strongest protection that works on this machine, by trying each on a real folder."""

import functools
import subprocess
import tempfile
from pathlib import Path

from jaxwatch.probe.sandbox.restrict import GUARDS
from jaxwatch.probe.sandbox.run import Access, CannotProtect, Sandbox

WEAKEST = "copy"
_GUARDED = "Each run sees a private copy of your folder, and {} refuses writes elsewhere."
DESCRIPTIONS = {
    "namespace": "Each run has its own mount namespace, in which your files cannot be changed.",
    "landlock": _GUARDED.format("Landlock"),
    "seatbelt": _GUARDED.format("the sandbox of macOS"),
    WEAKEST: "Each run sees a private copy of your folder. With no sandbox on this system, C code "
    "and child processes can still write elsewhere.",
}


@functools.cache
def chosen(wanted: str = "") -> str:
    """The protection that the user asked for, or else the strongest. Raises CannotProtect."""
    if wanted and wanted not in GUARDS:
        raise CannotProtect(f"JAXWATCH_SANDBOX={wanted} is unknown. Use {', '.join(GUARDS)}.")
    if wanted and not works(wanted):
        raise CannotProtect(f"JAXWATCH_SANDBOX={wanted} does not work on this system. Unset it.")
    return wanted or next(filter(works, GUARDS))


def works(protection: str) -> bool:
    """Whether a process under it can write in its view of a folder, and the folder stays empty."""
    if protection == WEAKEST:
        return True
    with tempfile.TemporaryDirectory() as name:
        folder = str(Path(name).resolve())
        try:
            with Sandbox(protection, Access([folder])) as sandbox:
                trial = ("sh", "-c", 'touch "$0/real"; touch private', folder)
                done = subprocess.run(sandbox.around(*trial, start_in=folder), capture_output=True)
        except FileNotFoundError:  # There is no /proc.
            return False
        return not (done.returncode or any(Path(folder).iterdir()))
