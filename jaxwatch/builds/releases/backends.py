"""The plug-in that runs a jaxlib on an accelerator."""

import json
import re
import shutil
from datetime import timedelta
from pathlib import Path

from jaxwatch.builds import sources
from jaxwatch.builds.releases.catalog import Catalog, resolve
from jaxwatch.builds.releases.manifest import Jaxlib
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, short_digest, write_whole
from jaxwatch.probe.process import backend

BACKENDS = ("cpu", "cuda", "tpu")


def chosen_backend() -> str:
    if backend() not in BACKENDS:
        raise JaxwatchError(f"JAXWATCH_BACKEND={backend()} is unknown. Use cpu, cuda or tpu.")
    return backend()


def no_device(reason: str) -> JaxwatchError:
    return JaxwatchError(
        f"JAXWATCH_BACKEND={backend()}, but there is no such device here: {reason}. "
        "Check its driver, or unset the variable to measure on the CPU."
    )


def pins_for(catalog: Catalog, jaxlib: Jaxlib) -> dict[str, str]:
    if chosen_backend() == "cpu":
        return jaxlib.pins
    _require_driver()
    note = cache_dir() / "environments" / f"{backend()}-{short_digest(jaxlib.pins)}.json"
    if not (note.exists() and note.stat().st_size):
        write_whole(note, json.dumps(plug_in_pins(catalog, jaxlib, backend())))
    return dict(json.loads(note.read_text()))


def _require_driver() -> None:
    """A quick look, before gigabytes are downloaded. The first import makes sure."""
    devices = [path.name for path in Path("/dev").iterdir()]
    if backend() == "cuda" and not ("nvidiactl" in devices or shutil.which("nvidia-smi")):
        raise no_device("neither /dev/nvidiactl nor nvidia-smi exists")
    if backend() == "tpu" and not any(name.startswith(("accel", "vfio")) for name in devices):
        raise no_device("neither /dev/accel* nor /dev/vfio exists")


def plug_in_pins(catalog: Catalog, jaxlib: Jaxlib, name: str) -> dict[str, str]:
    """The jaxlib's own pins, plus the plug-in and the libraries of its day."""
    if name == "cuda":
        plug_in, proof = f"jax-cuda12-plugin[with-cuda]=={jaxlib.version}", "nvidia-cublas-cu12"
    else:
        plug_in, proof = f"libtpu=={_libtpu_version(catalog, jaxlib)}", "libtpu"
    wanted = [plug_in, *(f"{package}=={version}" for package, version in jaxlib.pins.items())]
    # Plug-ins are sometimes uploaded days after their jaxlib.
    pins = resolve(wanted, jaxlib.date + timedelta(days=7), f"--python-version={jaxlib.python}")
    if proof not in pins:
        raise BrokenRevision(f"the {name} plug-in of jaxlib {jaxlib.version} lacks its libraries")
    return pins


def _libtpu_version(catalog: Catalog, jaxlib: Jaxlib) -> str:
    release = catalog.find(jaxlib.version)
    files = sources.read_tar(catalog.sdist(release), f"jax-{release.version}") if release else {}
    found = re.search(rb"""(?m)^_libtpu_version = ["']([\d.*]+)["']""", files.get("setup.py", b""))
    if not found:
        raise BrokenRevision(f"no libtpu for jaxlib {jaxlib.version} is on the package index")
    return found[1].decode()
