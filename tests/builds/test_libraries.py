"""Libraries in a build: at a version, from a checkout, and for one workload alone."""

import dataclasses
import json
from pathlib import Path

import pytest
from projects import column, git
from real_installs import make_up_measurements

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.revisions.history import History
from jaxwatch.model import Checkout
from jaxwatch.workloads.case_files import requirements_in

CASE = '# /// script\n# dependencies = ["{}"]\n# ///\nimport {}\ndef build(): return abs, (1.0,)\n'


@pytest.mark.slow
def test_a_build_holds_any_library_at_a_version_or_from_a_commit(project):
    (project.root / "mine").mkdir()
    (project.root / "mine/__init__.py").write_text("X = 'committed'")
    commit = project.commit("Add a library")
    (project.root / "mine/__init__.py").write_text("X = 'edited'")
    builds = Builds(History(project.root), "0.4.31", Checkout(project.root / "mine"))

    def imported(build):
        code = "import mine, six; print(mine.X, six.__version__)"
        return builds.install(build).interpreter.run("-c", code, timeout=60).stdout.split()

    of_commit = builds.of(builds.history.resolve(commit)).requiring(["six==1.15.0"])
    assert imported(of_commit) == ["committed", "1.15.0"]
    assert builds.install(of_commit).build.libraries == {"six": "1.15.0"}
    on_disk = dataclasses.replace(of_commit, checkouts=(Checkout(project.root / "mine"),))
    assert imported(on_disk) == ["edited", "1.15.0"]
    assert git(project.root, "status", "--porcelain") == "M mine/__init__.py"


@pytest.mark.slow
def test_a_file_that_is_gone_from_a_folder_is_not_installed_from_an_old_build(tmp_path):
    (tmp_path / "mine/build/lib/mine").mkdir(parents=True)
    (tmp_path / "mine/build/lib/mine/gone.py").touch()
    (tmp_path / "mine/mine").mkdir()
    (tmp_path / "mine/mine/__init__.py").touch()
    (tmp_path / "mine/pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\n')
    builds = Builds(History(tmp_path), None)
    asked = [requirements.from_option(str(tmp_path / "mine"))]
    found = builds.install(builds.of(builds.history.resolve("0.4.31")).requiring(asked))
    installed = Path(found.interpreter.libraries[-1]).glob("mine/*.py")
    assert [path.name for path in installed] == ["__init__.py"]
    assert not list(tmp_path.glob("mine/.*"))


@pytest.mark.slow
def test_each_case_has_its_own_libraries_and_one_that_cannot_be_had_fails_alone(
    project, monkeypatch
):
    (project.root / "cases").mkdir()
    for name, needed in (("old", "six==1.15.0"), ("new", "six==1.16.0"), ("lost", "six==0.0.7")):
        (project.root / f"cases/{name}.py").write_text(CASE.format(needed, "six"))
    project.asv("run", "0.4.31^!", "-b", "cases.*track_hlo_chars", status=2)
    (stored,) = project.results().values()
    old, new, lost = (f"cases.{name}.track_hlo_chars" for name in ("old", "new", "lost"))
    assert column(stored, old) == column(stored, new) > [0] and column(stored, lost) is None
    assert stored["jaxwatch"]["libraries"] == {old: {"six": "1.15.0"}, new: {"six": "1.16.0"}}
    assert "no six==0.0.7 fits jax 0.4.31" in stored["jaxwatch"]["failures"][lost]

    make_up_measurements(monkeypatch)
    project.asv("continuous", "0.4.31", "0.4.31", "-b", "cases.(old|lost).track_hlo_chars")
    findings = json.loads((project.root / ".asv/gate/report.json").read_text())["findings"]
    assert [finding["kind"] for finding in findings] == ["still_failing", "unchanged"]


def test_a_file_gets_its_helpers_libraries_and_those_of_other_cases_that_it_imports(tmp_path):
    for name, text in {
        "helper": CASE.format("optax", "optax"),
        "with_helper": "import helper\n",
        "lister": CASE.format("Equinox==0.11.4", "equinox"),
        "borrower": "def build():\n    import equinox\n",
        "own": CASE.format("equinox", "equinox"),
        "bare": "import numpy\n",
    }.items():
        (tmp_path / f"{name}.py").write_text(text)
    needed = requirements_in(tmp_path)
    assert [needed(tmp_path / f"{n}.py") for n in ("with_helper", "borrower", "own", "bare")] == [
        ("optax",),
        ("Equinox==0.11.4", "equinox"),
        ("equinox",),
        (),
    ]
