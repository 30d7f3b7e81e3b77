"""A library maintainer's way in: the built wheel, far from this checkout."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from projects import ROOT, Project, column

from jaxwatch.builds.packages.uv import run_uv

pytestmark = pytest.mark.slow


def python_in(venv, *arguments):
    done = subprocess.run(
        [venv / "bin/python", "-I", *arguments], cwd=venv.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def library_in(venv):
    code = "import importlib.util; print(importlib.util.find_spec('scan_impls').origin)"
    return Path(python_in(venv, "-c", code).strip())


def test_scan_impls_installs_alone_and_runs_the_examples_of_its_page(tmp_path):
    venv, pins = tmp_path / "venv", ROOT / "requirements-dev.txt"
    run_uv("venv", "--no-project", "--python", sys.executable, venv)
    run_uv("pip", "install", "--python", venv, "-c", pins, ROOT / "scan_impls")
    listed = json.loads(run_uv("pip", "list", "--python", venv, "--format", "json"))
    of_jax = {"jax", "jaxlib", "ml-dtypes", "numpy", "opt-einsum"}
    assert {package["name"] for package in listed} == {"scan-impls", *of_jax}

    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/scan_impls.md").read_text())
    code = "".join(examples)
    promised = re.findall(r"(?m)^print\(.*\)  # (.*)", code)
    assert len(promised) >= len(examples) >= 3
    assert python_in(venv, "-c", code).splitlines() == promised


def test_the_installed_wheel_makes_a_project_that_runs_and_publishes(tmp_path):
    run_uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    own = {"asv", "jaxwatch", "jaxwatch_scan_impls.pth"}
    assert {top for top in tops if not top.endswith("-info")} == own
    venv = tmp_path / "venv"
    run_uv("venv", "--no-project", "--python", sys.executable, venv)
    run_uv("pip", "install", "--python", venv, "-c", ROOT / "requirements-dev.txt", wheel)
    assert library_in(venv).match("jaxwatch/_library/scan_impls/__init__.py")
    run_uv("pip", "install", "--python", venv, ROOT / "scan_impls")
    assert library_in(venv).match("site-packages/scan_impls/__init__.py")
    run_uv("pip", "uninstall", "--python", venv, "scan-impls")
    assert library_in(venv).match("jaxwatch/_library/scan_impls/__init__.py")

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
