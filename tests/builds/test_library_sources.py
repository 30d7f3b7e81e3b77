"""A library comes from where its own tools would take it, and is installed as it is now.

Two indexes on the loopback have a package named `secret`. The public one's is a stranger's.
"""

import json
import os

import pytest
from package_index import listing, serving, wheel
from projects import git, replace_in

from jaxwatch.builds.environments import Builds
from jaxwatch.builds.libraries import folders, requirements
from jaxwatch.builds.libraries.keeping import Kept
from jaxwatch.builds.revisions.history import History
from jaxwatch.errors import BrokenRevision
from jaxwatch.model import Checkout
from jaxwatch.project import Config, Project
from jaxwatch.workloads import standalone
from jaxwatch.workloads.case_files import workload_of_file

pytestmark = pytest.mark.slow
JAX = "0.4.31"  # Its libraries are those from before September 2024.
EARLY, LATE = "2020-01-01T00:00:00Z", "2026-01-01T00:00:00Z"
TIED = """[tool.uv.sources]
secret = {{ index = "ours" }}
[[tool.uv.index]]
name = "ours"
url = "{}/locked"
explicit = true
"""
LIBRARY = """[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
[project]
name = "{}"
version = "1"
dependencies = {}
"""


def wheel_named(file):
    """`fussy` imports only from its version 3 on, and needs `common`."""
    name, version = file.split("-")[:2]
    if name != "fussy":
        return wheel(name, version)
    code = "import common\n" + "from jax import gone\n" * (int(version) < 3)
    return wheel(name, version, {"fussy.py": code}, requires=["common"])


@pytest.fixture(scope="module")
def jax(tmp_path_factory):
    """The real JAX, which is installed before the indexes are swapped."""
    builds = Builds(History(tmp_path_factory.mktemp("jax")), None)
    return builds.install(builds.of(builds.history.resolve(JAX)))


@pytest.fixture
def served(jax, tmp_path, monkeypatch):
    """The address of the indexes, of which only the public one is set up."""
    public = {name: {version: EARLY} for name, version in {"jax": JAX, **jax.pins}.items()}
    public |= {"secret": {"0.1": EARLY}, "common": {"1": EARLY, "2": LATE}}
    private = {"secret": {"0.9": None, "1.0": None}, "common": {"2": None}}
    public["fussy"] = dict.fromkeys("123456", EARLY)
    indexes = {"public": public, "private": private, "locked": private}

    def answer(index, name):
        if name.endswith(".whl"):
            return wheel_named(name)
        return listing(name, indexes[index][name]) if name in indexes[index] else None

    with serving(answer, {"locked": b"me:password"}) as address:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        for name, value in {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{address}/public",
            "UV_NO_CONFIG": "1",
            "UV_INDEX_OURS_USERNAME": "me",
            "UV_INDEX_OURS_PASSWORD": "password",
            "JAXWATCH_CACHE_DIR": str(tmp_path / "cache"),
        }.items():
            monkeypatch.setenv(name, value)
        yield address


@pytest.fixture
def install(jax, served, tmp_path, monkeypatch):
    """Installs libraries on that JAX, as a new command would."""
    monkeypatch.setattr(Builds, "_with_jax_and_checkouts", lambda self, build: jax)

    def install(needed=(), overrides=(), library=None, kept=None):
        builds = Builds(History(tmp_path), JAX, library)
        builds.keep(kept or Kept())
        build = builds.of(jax.build.revision).requiring(needed).overridden(overrides)
        return builds.install(build)

    return install


def make_library(folder, dependencies=(), rest=""):
    (folder / "src" / folder.name).mkdir(parents=True)
    (folder / "src" / folder.name / "__init__.py").touch()
    listed = json.dumps(dependencies)
    (folder / "pyproject.toml").write_text(LIBRARY.format(folder.name, listed) + rest)
    return folder


def make_script(path, rest):
    lines = ["/// script", 'dependencies = ["secret", "common"]', *rest.splitlines(), "///"]
    path.write_text(
        "".join(f"# {line}\n" for line in lines) + "def build(): import secret, common\n"
    )
    return path


def test_a_script_ties_a_dependency_to_its_index(install, served, tmp_path):
    script = make_script(tmp_path / "case.py", "")
    assert install(workload_of_file(script, None).requirements).build.libraries["secret"] == "0.1"
    needed = workload_of_file(make_script(script, TIED.format(served)), None).requirements
    assert install(needed).build.libraries == {"secret": "1.0", "common": "1"}
    assert install(needed, ["secret==0.9"]).build.libraries["secret"] == "0.9"


def test_so_does_its_reproducer_without_the_password(install, served, tmp_path):
    script = make_script(tmp_path / "case.py", TIED.format(served.replace("//", "//me:password@")))
    tree = standalone.ast.parse(script.read_text())
    metadata = standalone.metadata_for(tree, workload_of_file(script, None).requirements)
    assert "password" not in metadata and str(tmp_path) not in metadata
    script.write_text(metadata)
    assert install(workload_of_file(script, None).requirements).build.libraries["secret"] == "1.0"


def test_so_does_a_case_that_borrows_it_from_another(project, install, served):
    (project.root / "cases").mkdir()
    make_script(project.root / "cases/lister.py", TIED.format(served))
    (project.root / "cases/borrower.py").write_text("def build(): import secret\n")
    suite = Project(project.root, Config.read(project.root / "asv.conf.json")).suite
    (workload,) = suite.select("borrower.track_hlo_chars").workloads()
    assert install(workload.requirements).build.libraries == {"secret": "1.0"}
    assert project.root.parent.name not in json.dumps(suite.benchmarks)


@pytest.mark.parametrize("is_explicit", [True, False])
def test_so_does_a_folder(install, served, tmp_path, is_explicit):
    table = TIED.format(served) if is_explicit else f'[[tool.uv.index]]\nurl = "{served}/private"'
    asked = requirements.from_option(str(make_library(tmp_path / "mine", ["secret"], table)))
    assert install(overrides=[asked]).build.libraries == {"mine": "1", "secret": "1.0"}


def test_so_does_a_librarys_commit_which_also_brings_its_own_workspace(install, served, tmp_path):
    table = TIED.format(served).replace("secret =", "inner = { workspace = true }\nsecret =")
    table += '[tool.uv.workspace]\nmembers = ["parts/*"]\n'
    root = make_library(tmp_path / "mine", ["secret", "inner"], table)
    inner = make_library(root / "parts/inner")
    git(root, "init", "--quiet")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "-m", "Start")
    replace_in(inner / "pyproject.toml", 'version = "1"', 'version = "2"')
    for commit, version in ((git(root, "rev-parse", "HEAD"), "1"), (None, "2")):
        libraries = install(library=Checkout(root, commit, "mine")).build.libraries
        assert (libraries["secret"], libraries["inner"]) == ("1.0", version)


@pytest.mark.parametrize("way", ["variable", "file"])
def test_pips_extra_indexes_count(install, served, tmp_path, monkeypatch, way):
    assert install(["secret", "common"]).build.libraries["secret"] == "0.1"
    extra = f"{(tmp_path / 'absent').as_uri()} {served}/private"
    if way == "variable":
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra)
    else:
        (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url = {extra}\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    # What the extra index merely mirrors is still chosen by date.
    assert install(["secret", "common"]).build.libraries == {"secret": "1.0", "common": "1"}


def test_an_edit_to_any_file_of_a_folder_or_of_its_local_dependency_is_installed(install, tmp_path):
    table = '[tool.uv.sources]\nnear = { path = "../near", editable = true }\n'
    folders = make_library(tmp_path / "mine", ["near"], table), make_library(tmp_path / "near")
    asked = [requirements.from_option(str(folders[0]))]
    before = install(overrides=asked).interpreter.libraries[-1]
    assert install(overrides=asked).interpreter.libraries[-1] == before
    for folder in folders:
        (folder / "src" / folder.name / "table.csv").write_text("1,2")
        installed = install(overrides=asked).interpreter.libraries[-1]
        assert (tmp_path / installed / folder.name / "table.csv").read_text() == "1,2"


def test_locked_versions_are_kept_and_one_that_cannot_run_moves_least(install):
    kept = Kept(("fussy",), {"fussy": "1", "common": "2"})  # By date, common would be 1.
    assert install(["fussy"], kept=kept).build.libraries == {"fussy": "3", "common": "2"}
    with pytest.raises(BrokenRevision, match="cannot import name 'gone'"):
        install(["fussy"], ["fussy==2"], kept=kept)


def test_a_build_leaves_no_metadata_among_the_users_files(tmp_path):
    (kept := tmp_path / "old.egg-info").mkdir()
    with folders.fresh_build([tmp_path]):
        (tmp_path / "src/lib.egg-info").mkdir(parents=True)
    assert list(tmp_path.rglob("*.egg-info")) == [kept]
