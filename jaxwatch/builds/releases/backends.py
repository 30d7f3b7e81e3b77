"""Chooses the plug-in that runs a jaxlib on an accelerator."""

import contextlib
import json
import re
import shutil
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from packaging.utils import canonicalize_name

from jaxwatch.builds import sources
from jaxwatch.builds.releases.catalog import Catalog, resolve
from jaxwatch.builds.releases.manifest import Jaxlib
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, short_digest, write_whole

USUAL_CUDA = 12  # The only one with a plug-in for most releases.


def no_device(backend: str, reason: str) -> JaxwatchError:
    return JaxwatchError(
        f"JAXWATCH_BACKEND={backend}, but there is no such device here: {reason}. "
        "Check its driver, or unset the variable to measure on the CPU."
    )


def pins_for(
    catalog: Catalog, jaxlib: Jaxlib, backend: str, cuda: int | None = None
) -> dict[str, str]:
    """Return all that is installed with a jaxlib for the chosen back end.

    `cuda` asks for another major version than the usual one, and holds where the jaxlib has it.
    """
    if backend == "cpu":
        return jaxlib.pins
    _require_driver(backend)
    if cuda and cuda != USUAL_CUDA:
        with contextlib.suppress(BrokenRevision):
            return _remembered_pins(catalog, jaxlib, backend, cuda)
    return _remembered_pins(catalog, jaxlib, backend, USUAL_CUDA)


def cuda_among(versions: Mapping[str, str], backend: str) -> dict[str, str]:
    """Return {"cuda": VERSION} for these installed packages, or nothing where CUDA is not used.

    Where the libraries are the system's, only the plug-in's major version is known.
    """
    named = {canonicalize_name(name): version for name, version in versions.items()}
    majors = [found[1] for name in named if (found := re.fullmatch(r"jax-cuda(\d+)-plugin", name))]
    if backend != "cuda" or not majors:
        return {}
    major = max(majors, key=int)  # JAX takes the newest.
    runtimes = (
        v for name, v in named.items() if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", name)
    )
    return {"cuda": next((v for v in runtimes if v.startswith(f"{major}.")), major)}


def _remembered_pins(catalog: Catalog, jaxlib: Jaxlib, backend: str, cuda: int) -> dict[str, str]:
    note = cache_dir() / "environments" / f"{backend}-{short_digest(jaxlib.pins, cuda)}.json"
    if not (note.exists() and note.stat().st_size):
        write_whole(note, json.dumps(plug_in_pins(catalog, jaxlib, backend, cuda)))
    return dict(json.loads(note.read_text()))


def _require_driver(backend: str) -> None:
    """A quick look, before gigabytes are downloaded. The first import makes sure."""
    devices = [path.name for path in Path("/dev").iterdir()]
    if backend == "cuda" and not ("nvidiactl" in devices or shutil.which("nvidia-smi")):
        raise no_device(backend, "neither /dev/nvidiactl nor nvidia-smi exists")
    if backend == "tpu" and not any(name.startswith(("accel", "vfio")) for name in devices):
        raise no_device(backend, "neither /dev/accel* nor /dev/vfio exists")


def plug_in_pins(
    catalog: Catalog, jaxlib: Jaxlib, name: str, cuda: int = USUAL_CUDA
) -> dict[str, str]:
    """Return the jaxlib's own pins, plus the plug-in and the libraries of its day."""
    if name == "cuda":
        plug_in, proof = f"jax-cuda{cuda}-plugin[with-cuda]=={jaxlib.version}", "nvidia-cublas"
    else:
        plug_in, proof = f"libtpu=={_libtpu_version(catalog, jaxlib)}", "libtpu"
    wanted = [plug_in, *(f"{package}=={version}" for package, version in jaxlib.pins.items())]
    # Plug-ins are sometimes uploaded days after their jaxlib.
    pins = resolve(wanted, jaxlib.date + timedelta(days=7), f"--python-version={jaxlib.python}")
    if not any(package.startswith(proof) for package in pins):
        raise BrokenRevision(f"the {name} plug-in of jaxlib {jaxlib.version} lacks its libraries")
    return pins


def _libtpu_version(catalog: Catalog, jaxlib: Jaxlib) -> str:
    release = catalog.find(jaxlib.version)
    files = sources.read_tar(catalog.sdist(release), f"jax-{release.version}") if release else {}
    found = re.search(rb"""(?m)^_libtpu_version = ["']([\d.*]+)["']""", files.get("setup.py", b""))
    if not found:
        raise BrokenRevision(f"no libtpu for jaxlib {jaxlib.version} is on the package index")
    return found[1].decode()
