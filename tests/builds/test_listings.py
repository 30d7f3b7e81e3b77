"""Which libraries some code gets from the project around it."""

import pytest

from jaxwatch.builds.libraries.declarations import Declaration
from jaxwatch.builds.libraries.listings import Listing
from jaxwatch.builds.libraries.requirements import without_declarer
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.workloads.imports import Imports

PYPROJECT = """[project]
name = "app"
dependencies = ["jax[cuda12]>=0.4", "equinox>=0.11"]
[project.optional-dependencies]
plots = ["matplotlib", "seaborn"]
all = ["app[plots]"]
[dependency-groups]
docs = ["sphinx", "PyYAML"]
tests = ["pytest", "beartype"]
dev = [{ include-group = "docs" }, "pytest-env"]
"""
LOCK = """[[package]]
name = "equinox"
version = "0.11.4"
source = { registry = "https://example.invalid/simple" }
resolution-markers = ["python_full_version >= '3.12'"]
[[package]]
name = "equinox"
version = "0.11.0"
source = { registry = "https://example.invalid/simple" }
resolution-markers = ["python_full_version < '3.12'"]
[[package]]
name = "app"
version = "1"
source = { editable = "." }
"""


def needs(root, code, **files):
    (root / ".git").mkdir(exist_ok=True)
    for name, text in files.items():
        write_whole(root / name.replace("__", "."), text)
    write_whole(script := root / "scripts/train.py", code)
    listed = Imports.of([script], [script.parent]).listed_in(Listing.around(script))
    return sorted(map(without_declarer, listed))


def test_groups_and_extras_give_only_what_is_imported(tmp_path):
    code = "import jax, yaml\ndef plot():\n    import matplotlib.pyplot\n"
    found = needs(tmp_path, code, pyproject__toml=PYPROJECT, uv__lock=LOCK)
    assert found == ["PyYAML", "equinox>=0.11", "matplotlib"]
    assert Listing.around(tmp_path / "scripts").locked == {"equinox": "0.11.4"}


def test_tests_get_their_groups_and_pytests_plug_ins(tmp_path):
    found = needs(tmp_path, "import pytest", pyproject__toml=PYPROJECT)
    assert found == ["beartype", "equinox>=0.11", "pytest", "pytest-env"]


def test_a_project_that_is_imported_is_installed_itself(tmp_path):
    write_whole(tmp_path / "src/app/__init__.py", "")
    found = needs(tmp_path, "import app", pyproject__toml=f"{PYPROJECT}[build-system]\n")
    assert found == [f"app @ {tmp_path.as_uri()}"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_as_pip_freeze_and_people_write_them(tmp_path, encoding):
    text = "# Ours\r\n-r base.txt\r\n--extra-index-url https://example.invalid/ours\r\n"
    text += (
        "flax==0.10.2 \\\r\n  --hash=sha256:00  # Why\r\njax==0.6.2\r\njax-cuda12-plugin==0.6.2\r\n"
    )
    (file := tmp_path / "requirements.txt").write_bytes(text.encode(encoding))
    tools_only = {"pyproject__toml": "[tool.ruff]\n", "base__txt": "optax\n"}
    assert needs(tmp_path, "import flax", **tools_only) == ["flax==0.10.2", "optax"]
    assert Listing.read(file).locked["flax"] == "0.10.2"
    assert Declaration.of(file).indexes == [{"url": "https://example.invalid/ours"}]


@pytest.mark.parametrize("text", ["flax 0.10", "-r requirements.txt", "-r absent.txt"])
def test_a_faulty_list_is_named(tmp_path, text):
    with pytest.raises(JaxwatchError, match=r"requirements\.txt cannot be read"):
        needs(tmp_path, "import flax", requirements__txt=text)


def test_the_search_ends_at_the_top_of_a_repository(tmp_path):
    write_whole(tmp_path / "requirements.txt", "flax")
    (tmp_path / "clone/.git").mkdir(parents=True)
    assert Listing.around(tmp_path / "clone/train.py") is None


def test_only_imports_that_surely_run_are_required(tmp_path):
    write_whole(tmp_path / "pkg/data.py", "import pandas\nfrom . import more\ndef f(): import lazy")
    write_whole(tmp_path / "pkg/more.py", "import tqdm")
    code = """import os, jax, flax.nnx, pkg.data
try: import wandb
except ImportError: pass
if TYPE_CHECKING: import torch
if __name__ == "__main__": import typer
"""
    found = Imports.of([], [tmp_path], [code])
    assert found.required == {"flax", "pandas", "tqdm", "typer"}
    assert found.modules == {"flax.nnx", "pandas", "tqdm", "typer", "wandb"}
    assert not Imports.of([], [], ["import sys\nsys.path.append('..')\nimport mine"]).required
