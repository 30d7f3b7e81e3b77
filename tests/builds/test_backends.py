"""Accelerators, as far as a machine without one can tell."""

import shutil
import venv
from pathlib import Path

import pytest
from asv.config import Config
from packaging.version import Version

from jaxwatch.asv_plugin.environment import JaxEnvironment
from jaxwatch.builds.cache import venvs
from jaxwatch.builds.environments import Builds
from jaxwatch.builds.packages.index import PackageRefused
from jaxwatch.builds.releases import backends
from jaxwatch.builds.releases.backends import _libtpu_version, plug_in_pins
from jaxwatch.builds.releases.catalog import Catalog
from jaxwatch.builds.revisions.history import History
from jaxwatch.errors import BrokenRevision
from jaxwatch.files import write_whole
from jaxwatch.investigate import remarks
from jaxwatch.investigate.runner import Runner
from jaxwatch.store.results import Result

pytestmark = pytest.mark.slow
SIZE = r"\.Polyval.track_hlo_chars\(1\)"


def jaxlib_of(version):
    (jaxlib,) = (lib for lib in Catalog().jaxlibs if lib.version == Version(version))
    return jaxlib


def pins(version, backend):
    jaxlib = jaxlib_of(version)
    found = plug_in_pins(Catalog(), jaxlib, backend)
    assert found.items() >= jaxlib.pins.items()
    return found


@pytest.mark.parametrize("version", ["0.4.33", "0.12.1"])
def test_the_cuda_plug_in_matches_the_jaxlib(version):
    found = pins(version, "cuda")
    assert found["jax-cuda12-plugin"] == found["jax-cuda12-pjrt"] == version


def test_libtpu_is_the_one_that_the_release_names():
    assert _libtpu_version(Catalog(), jaxlib_of("0.5.1")) == "0.0.10"
    with pytest.raises(BrokenRevision, match="no libtpu"):
        pins("0.4.33", "tpu")


def test_libtpu_resolves_where_the_index_serves_it():
    try:
        found = pins("0.5.1", "tpu")
    except PackageRefused:
        pytest.skip("The package index refuses libtpu.")
    assert found["libtpu"] == "0.0.10"


@pytest.mark.skipif(
    bool(shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()), reason="There is a GPU."
)
@pytest.mark.parametrize(
    "args",
    [["0.12.2^!"], ["-E", "existing", "--set-commit-hash", "0.12.2"]],
    ids=["own", "existing"],
)
def test_a_missing_device_is_an_error_and_never_a_run_on_the_cpu(project, args):
    output = project.asv("run", *args, "-b", SIZE, status=1, JAXWATCH_BACKEND="cuda")
    assert "there is no such device here" in output and "Traceback" not in output
    assert not project.result_files()


@pytest.mark.parametrize(("release", "major"), [("0.12.1", "13"), ("0.4.33", "12")])
def test_a_release_gets_the_cuda_of_a_users_environment_or_the_answer_says_so(
    tmp_path, monkeypatch, release, major
):
    """The plug-ins are really resolved. Only installing them and the device are made up."""
    monkeypatch.setenv("JAXWATCH_BACKEND", "cuda")
    monkeypatch.setattr(backends, "_require_driver", lambda _: None)
    monkeypatch.setattr(venvs, "install", lambda pins, python: tmp_path / "ours")
    monkeypatch.setattr(venvs, "identify", lambda interpreter: {"jax": "0.12.1"})
    venv.create(tmp_path / "theirs", symlinks=True)
    (site,) = tmp_path.glob("theirs/lib/*/site-packages")
    for name in ("jax/__init__.py", "jax/version.py", "jaxlib/__init__.py"):
        write_whole(site / name, '__version__ = "0.12.1"')
    for name, version in (("jax_cuda13_plugin", "0.12.1"), ("nvidia_cuda_runtime", "13.0.1")):
        metadata = f"Name: {name}\nVersion: {version}\n"
        write_whole(site / f"{name}-{version}.dist-info/METADATA", metadata)

    builds = Builds(History(tmp_path), None)
    with Runner(builds) as runner:
        names = (str(tmp_path / "theirs"), release)
        theirs, ours = runner.install_together(*map(builds.history.resolve_jax, names))
    assert f"jax-cuda{major}-plugin" in builds.install(ours).pins
    assert theirs.packages["cuda"] == "13.0.1" and ours.packages["cuda"].startswith(f"{major}.")
    (note,) = remarks.on_revisions(builds.history, [theirs, ours])
    assert f"CUDA 13.0.1 and {ours.packages['cuda']}" in note


@pytest.mark.parametrize(
    ("backend", "name"),
    [("cpu", "jaxwatch-py3.12"), ("cuda", "jaxwatch-py3.12-JAXWATCH_BACKENDcuda")],
)
def test_each_back_end_has_a_series_of_its_own_under_asvs_name(monkeypatch, backend, name):
    monkeypatch.setenv("JAXWATCH_BACKEND", backend)
    result = Result.empty("a" * 40, {}, "jaxwatch-py3.12", "3.12", backend)
    assert result.environment == JaxEnvironment(Config(), "3.12", {}, {}).name == name
    assert result.backend == backend
