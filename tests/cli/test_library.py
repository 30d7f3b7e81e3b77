"""A library's own repository as a project: its gate, its two histories, and its workflows."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from projects import ROOT, Project, ask, column, git, replace_in
from real_installs import make_up_measurements

PYPROJECT = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "Tiny-Lib"
version = "1.0"
dependencies = ["jax>=0.4.18", "six==1.15.0"]
[project.optional-dependencies]
docs = ["no-such-package-anywhere"]
[tool.hatch.build.targets.wheel]
packages = ["{}tiny_lib"]
"""
CODE = """import six
STEPS = 0
def smooth(x):
    import jax
    for _ in range(STEPS):
        x = jax.lax.optimization_barrier(-x)
    return jax.numpy.tanh(x)
"""
CASE = "import tiny_lib, numpy\ndef build(): return tiny_lib.smooth, (numpy.ones(8, 'f'),)\n"
SIZE = "slow_loop.track_hlo_chars"
SOURCE = "git+https://example.invalid/jaxwatch@abc"


def make_library(parent, layout="", branch="main"):
    parent.mkdir(exist_ok=True)
    project = Project(parent)
    shutil.rmtree(project.root)
    project.code = project.root / f"{layout}tiny_lib/__init__.py"
    project.code.parent.mkdir(parents=True)
    project.code.write_text(CODE)
    (project.root / "pyproject.toml").write_text(PYPROJECT.format(layout))
    git(project.root, "init", "--quiet", f"--initial-branch={branch}")
    project.commit("Start")
    git(project.root, "tag", "v1.0")
    return project


def initialised(project):
    project.run("jaxwatch", "init", "--library", "--install-from", SOURCE)
    replace_in(
        project.root / "asv.conf.json", '"pinned_jax": "', '"pinned_jax": "0.12.2", "was": "'
    )
    (project.root / "cases/slow_loop.py").write_text(CASE)
    project.commit("Add jaxwatch")
    return project


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A library whose program grows in a merged branch, with commits before and after."""
    project = initialised(make_library(tmp_path_factory.mktemp("library"), branch="master"))
    git(project.root, "checkout", "--quiet", "-b", "feature")
    replace_in(project.code, "STEPS = 0", "STEPS = 6")
    project.planted = project.commit("Grow")
    (project.root / "NEWS").write_text("Words.")
    project.commit("Tell of it")
    git(project.root, "checkout", "--quiet", "master")
    git(project.root, "merge", "--quiet", "--no-ff", "feature", "-m", "Merge")
    replace_in(project.root / "pyproject.toml", "1.15.0", "1.16.0")
    project.commit("Another dependency")
    return project


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["", "src/"])
def test_init_finds_the_package_overwrites_nothing_and_copies_no_suite(tmp_path, layout):
    project = make_library(tmp_path, layout)
    own = project.root / ".github/workflows/jaxwatch-gate.yml"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    (project.root / "results").mkdir()
    assert "is left as it is" in project.run("jaxwatch", "init", "--library")
    assert own.read_text() == "mine"
    assert "import tiny_lib" in (project.root / "cases/example.py").read_text()
    config = json.loads((project.root / "asv.conf.json").read_text())
    assert (config["library"], config["results_dir"]) == ("Tiny-Lib", "jaxwatch-results")
    assert config["pinned_library"] == git(project.root, "rev-parse", "main")
    assert not (project.root / "benchmarks").exists()
    assert "exists already" in project.run("jaxwatch", "init", "--library", status=2)


def test_init_outside_a_library_says_what_is_missing(project):
    assert "no pyproject.toml" in project.run("jaxwatch", "init", "--library", status=2)
    (project.root / "pyproject.toml").write_text("[project\n")
    assert "not TOML" in project.run("jaxwatch", "init", "--library", status=2)


@pytest.mark.slow
def test_the_workflows_pass_their_linters_and_need_only_the_package(grown):
    subprocess.run(["sh", "tools/actionlint.sh"], cwd=ROOT, check=True)  # Which installs it.
    actionlint = shutil.which("actionlint") or ROOT / ".venv/actionlint/bin/actionlint"
    grown.spawn(actionlint)
    grown.spawn(Path(sys.executable).with_name("zizmor"), "--offline", ".github")
    texts = [path.read_text() for path in grown.root.glob(".github/workflows/*")]
    assert [yaml.safe_load(text)["env"] for text in texts] == [{"JAXWATCH_SOURCE": SOURCE}] * 4
    assert 'branches: ["master"]' in "".join(texts) and "tools/" not in "".join(texts)


@pytest.mark.slow
def test_the_gate_builds_each_commit_in_a_shallow_detached_checkout(grown, tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.root = tmp_path / "checkout"
    git(tmp_path, "clone", "--quiet", "--depth=3", grown.root.as_uri(), project.root)
    git(project.root, "checkout", "--quiet", "--detach")
    commits = [git(project.root, "rev-parse", name)[:8] for name in ("HEAD~2", "HEAD~1")]
    output = project.asv("continuous", "HEAD~2", "HEAD~1", "-b", "_hlo_chars", status=1)
    assert "Failed: 1 worse" in output
    notes = json.loads((project.root / ".asv/gate/report.json").read_text())["notes"]
    assert notes == [
        "The measuring processes imported tiny-lib from commit {} and commit {}.".format(*commits)
    ]
    make_up_measurements(monkeypatch)
    assert "Passed: no change" in project.asv("continuous", "HEAD~1", "HEAD", "-b", SIZE)
    assert git(project.root, "status", "--porcelain") == ""


@pytest.mark.slow
def test_a_commit_is_measured_although_the_working_tree_lies_beside_the_case(grown):
    (grown.root / "beside.py").write_text(CASE)
    ends = (f"{grown.planted}^", grown.planted)
    answer = ask(grown, "bisect", "beside.py", *ends, "--metric", "stablehlo_chars", status=1)
    (grown.root / "beside.py").unlink()
    assert [change["commit"] for change in answer["changes"]] == [grown.planted]


@pytest.mark.slow
def test_bisect_names_the_commit_in_a_merged_branch(grown, monkeypatch):
    make_up_measurements(monkeypatch)
    answer = ask(grown, "bisect", "slow_loop", "v1.0", "master", "--metric", "hlo_chars", status=1)
    (change,) = answer["changes"]
    assert (change["cause"], change["library"]) == ("library", "tiny-lib")
    assert change["commit"] == grown.planted
    assert [each["packages"]["six"] for each in answer["revisions"]] == ["1.15.0", "1.16.0"]
    output = grown.run("jaxwatch", "compare", "slow_loop", "v1.0", "0.12.2", status=2)
    assert "would change both JAX and Tiny-Lib" in output


@pytest.mark.slow
def test_the_librarys_own_change_is_a_step_of_its_commits_and_never_of_jax(grown, monkeypatch):
    make_up_measurements(monkeypatch)

    def size_at(name):
        grown.asv("run", f"{name}^!", "-b", SIZE)
        newest = max(grown.result_files(), key=lambda path: path.stat().st_mtime_ns)
        return column(json.loads(newest.read_text()), f"cases.{SIZE}")[0]

    before, after, on_jax = map(size_at, ("main~2", "main~1", "jax-v0.12.2"))
    assert on_jax == before < after  # Under the pinned commit, and not the working tree.
    listed = json.loads(grown.run("jaxwatch", "regressions", "--json"))["regressions"]
    assert [(each["cause"], each["benchmark"]) for each in listed] == [("library", f"cases.{SIZE}")]
    grown.asv("publish")
    assert len(grown.graph("main", f"cases.{SIZE}")) == 2
    assert len(grown.graph("jax/releases", f"cases.{SIZE}")) == 1

    config = grown.root / "asv.conf.json"
    text = config.read_text()
    config.write_text(json.dumps(json.loads(text) | {"pinned_library": grown.planted}))
    assert "because of a change in pinned_library" in grown.asv("run", "0.12.2^!", "-b", SIZE)
    config.write_text(json.dumps(json.loads(text) | {"pinned_library": "master"}))
    assert "must be a tag or a hash" in grown.asv("run", "0.12.2^!", "-b", SIZE, status=1)
    config.write_text(text)


@pytest.mark.slow
def test_two_revisions_of_jax_say_that_both_had_the_working_tree(grown):
    output = grown.asv("continuous", "0.12.2", "0.12.2", "-b", SIZE)
    assert "tiny_lib came from the working tree on both sides" in " ".join(output.split())


@pytest.mark.slow
@pytest.mark.long
def test_a_library_is_varied_and_blamed_outside_its_project(tmp_path, monkeypatch):
    make_up_measurements(monkeypatch)
    old, new = (make_library(tmp_path / name) for name in ("old", "new"))
    replace_in(new.code, "STEPS = 0", "STEPS = 6")
    user = Project(tmp_path)
    (user.root / "cases").mkdir()
    metadata = f'# /// script\n# dependencies = ["../../old/{old.root.name}"]\n# ///\n'
    (user.root / "cases/slow_loop.py").write_text(metadata + CASE)
    ends = ("compare", SIZE, "0.12.2", "0.12.2")
    answer = ask(user, *ends, "--with-b", f"../new/{new.root.name}", status=1)
    assert [(c["cause"], c["library"]) for c in answer["changes"]] == [("library", "tiny-lib")]
    assert not answer["notes"]
    (note,) = ask(user, *ends, status=0)["notes"]
    assert "came from the working tree on both sides" in note

    user.asv("run", "0.12.2^!", "-b", SIZE)
    replace_in(old.code, "STEPS = 0", "STEPS = 2")
    assert "A new series starts" in user.asv("run", "0.12.2^!", "-b", SIZE)
    assert str(tmp_path) not in "".join(map(bytes.decode, user.stored_bytes().values()))


TESTS = """import jax, numpy, tiny_lib
def test_smooth(): jax.jit(tiny_lib.smooth)(numpy.ones(8, "f"))
def test_edited(): jax.jit(lambda x: x + 1)(1.0)
def test_old_name(): assert tiny_lib.OLD
def test_removed(): pass
"""


@pytest.mark.slow
@pytest.mark.long
def test_the_gate_and_the_record_use_a_librarys_own_tests(tmp_path):
    project = make_library(tmp_path)
    project.code.write_text(f"{CODE}OLD = 1\n")
    (tests := project.root / "tests/test_lib.py").parent.mkdir()
    tests.write_text(TESTS)
    (project.root / "tests/__init__.py").touch()  # So pytest puts the root on the path.
    project.commit("Add tests")
    initialised(project)
    replace_in(project.code, "STEPS = 0", "STEPS = 6")
    replace_in(project.code, "OLD", "NEW")
    replace_in(tests, "OLD", "NEW")
    replace_in(tests, "x + 1", "jax.numpy.sort(x * jax.numpy.ones(9)).cumsum()")
    replace_in(tests, "def test_removed(): pass\n", "")
    project.commit("Grow, and edit the tests")
    project.asv("continuous", "HEAD^", "HEAD", "-b", "test_lib", status=1)
    report = json.loads((project.root / ".asv/gate/report.json").read_text())
    found = {(row["case"].partition("::")[2], row["kind"]) for row in report["findings"]}
    assert {
        ("test_smooth", "regression"),
        ("test_old_name", "lost"),
        ("test_removed", "removed"),
    } <= found
    assert ("test_edited", "regression") not in found
    project.asv("run", "HEAD^!", "-b", "test_smooth.track_hlo_chars")
    (file,) = project.root.glob("results/*/*-jaxwatch*.json")
    assert (
        json.loads(file.read_text())["results"]["tests.test_lib.test_smooth.track_hlo_chars"][0][0]
        > 500
    )
