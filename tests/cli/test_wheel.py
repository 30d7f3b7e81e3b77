"""A library maintainer's way in: the built wheel, far from this checkout."""

import json
import os
import sys
import zipfile

import pytest
from projects import ROOT, Project, column

from jaxwatch.builds.packages.uv import run_uv

pytestmark = pytest.mark.slow


def test_the_installed_wheel_makes_a_project_that_runs_and_publishes(tmp_path):
    run_uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith("-info")} == {"asv", "jaxwatch", "scan_impls"}
    venv = tmp_path / "venv"
    run_uv("venv", "--no-project", "--python", sys.executable, venv)
    run_uv("pip", "install", "--python", venv, "-c", ROOT / "requirements-dev.txt", wheel)

    project = Project(tmp_path)
    project.env["PATH"] = os.pathsep.join([str(venv / "bin"), os.defpath])
    project.root = tmp_path
    project.spawn("jaxwatch", "init", "my benchmärks")
    assert "exists already" in project.spawn("jaxwatch", "init", "my benchmärks", status=2)
    project.root = tmp_path / "my benchmärks"
    helper, case = project.root / "cases/helper.py", project.root / "cases/my-case.py"
    helper.write_text("POWER = 2\n")
    case.write_text("from helper import POWER\ndef build(): return lambda x: x**POWER, (1.0,)\n")
    (project.root / "cases/broken.py").write_text("def build(:\n")

    selection = ("-b", "cases.*track_hlo_chars", "-b", r"\.Polyval.track_hlo_chars\(1\)")
    output = project.spawn("asv", "run", "0.12.1^!", *selection, status=2)
    assert "broken.py, line 1" in output
    project.spawn("asv", "publish")
    (stored,) = project.results().values()
    assert len(column(stored, "cases.running_total.track_hlo_chars")) == 3
    for name in ("cases.my_case.track_hlo_chars", "polyval.Polyval.track_hlo_chars"):
        assert project.graph("jax/releases", name)
    assert str(tmp_path) not in "".join(map(bytes.decode, project.stored_bytes().values()))

    def version():
        project.spawn("asv", "run", "0.12.1^!", "-b", "my_case.track_hlo_chars")
        listed = json.loads((project.root / "results/benchmarks.json").read_text())
        return listed["cases.my_case.track_hlo_chars"]["version"]

    first = column(stored, "cases.my_case.track_hlo_chars", "version")
    helper.write_text("POWER = 2  # Words.\n")
    assert version() == first
    helper.write_text("POWER = 3\n")
    assert version() != first
