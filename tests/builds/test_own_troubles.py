"""A fault of the cache, the index or the user's settings is never laid on a revision."""

import io
import os
import shutil
import struct
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from package_index import listing, serving, wheel
from packaging import tags
from projects import ROOT

from jaxwatch.builds.cache import stacks, trees, venvs
from jaxwatch.builds.environments import Environment
from jaxwatch.builds.packages import index, index_settings
from jaxwatch.builds.releases.catalog import Catalog, resolve
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.probe.caller.interpreter import Interpreter

pytestmark = pytest.mark.slow
PINS, LATER = {"jaxlib": "90.0", "numpy": "90.0"}, datetime(2099, 1, 1, tzinfo=UTC)
# The least of a library that asks for an executable stack.
LIBRARY = struct.pack("<6s26xQ14xHH6xII48x", b"\x7fELF\x02\x01", 64, 56, 1, 0x6474E551, 7)


def answer(kind, name):
    """The first part of a path says what kind of index this is."""
    if kind == "login-page":
        return b"<html><body>Please sign in.</body></html>"
    if name.endswith(".whl"):
        project, _, tag = name.removesuffix(".whl").split("-", 2)
        files = {f"{project}/__init__.py": "X = 1\n", f"{project}/core.so": LIBRARY}
        return wheel(project, "90.0", files, tag)
    is_newer = (kind, name) == ("newer-python", "jaxlib")
    tag = f"cp313-cp313-{next(tags.platform_tags())}" if is_newer else "py3-none-any"
    version = "89.0" if (kind, name) == ("lacking", "jaxlib") else "90.0"
    return listing(name, {version: None if kind == "timeless" else "2090-01-01T00:00:00Z"}, tag)


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    for name in ("UV_INDEX_URL", "PIP_INDEX_URL", "UV_CONFIG_FILE", "UV_NO_CONFIG", "UV_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setattr(venvs, "TOOLS", ())
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    with serving(answer, {"private": b"me:p@ss"}) as address:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{address}/good")
        yield address


def installed(name):
    return venvs.install(PINS, "3.12") / "lib/python3.12/site-packages/jaxlib" / name


@pytest.mark.parametrize("damage", ["unlink", "write_bytes"])
def test_a_damaged_environment_or_tree_is_built_anew(damage):
    def tree():
        return trees.tree_of_commit("0" * 40, lambda: {"p/a.py": b"X = 1\n"}) / "p/a.py"

    for file in (lambda: installed("__init__.py"), tree):
        getattr(file(), damage)(*[b""] * (damage == "write_bytes"))
        assert file().read_text() == "X = 1\n"


def test_no_library_asks_for_an_executable_stack():
    assert stacks.executable_stack_in(io.BytesIO(LIBRARY))
    assert installed("core.so").read_bytes() == LIBRARY[:68] + b"\x06" + LIBRARY[69:]


@pytest.mark.parametrize(
    ("kind", "message"), [("login-page", "asking for a login"), ("lacking", "lacks a wheel")]
)
def test_an_index_without_the_wheel_is_blamed(served, monkeypatch, kind, message):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served}/{kind}")
    with pytest.raises(JaxwatchError, match=message) as error:
        venvs.install(PINS, "3.12")
    assert not isinstance(error.value, BrokenRevision)


def test_so_is_one_without_upload_times(served, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served}/timeless")
    with pytest.raises(index.NoUploadTimes):
        resolve(["jaxlib"], LATER)


def test_a_deleted_jaxlib_comes_from_the_index_of_jax(served, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served}/lacking")
    monkeypatch.setenv("JAXWATCH_JAX_INDEX", f"{served}/good")
    assert installed("__init__.py").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config/uv/uv.toml", 'exclude-newer = "2020-01-01T00:00:00Z"\n{index}'),
        ("pyproject.toml", '[tool.uv]\noverride-dependencies = ["jaxlib==1"]\n{index}'),
        ("pyproject.toml", '[tool.uv]\nconstraint-dependencies = ["jaxlib<1"]\n{index}'),
    ],
)
def test_of_uvs_settings_only_the_index_and_its_login_apply(
    served, tmp_path, monkeypatch, name, text
):
    table = "tool.uv.index" if name == "pyproject.toml" else "index"
    listed = f'[[{table}]]\nname = "our-own"\nurl = "{served}/private"\ndefault = true\n'
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text.format(index=listed))
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "p@ss")
    assert index_settings.urls() == [served.replace("//", "//me:p%40ss@") + "/private"]
    assert installed("__init__.py").exists()
    assert resolve(["jaxlib"], LATER)["jaxlib"] == "90.0"


def test_a_jaxlib_without_wheels_for_the_usual_python_gets_one_that_it_has(served, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served}/newer-python")
    catalog = Catalog()
    catalog.refresh()
    assert (str(catalog.jaxlibs[-1].version), catalog.jaxlibs[-1].python) == ("90.0", "3.13")


@pytest.mark.parametrize(
    ("system", "sentence"), [("Darwin x86_64", "Intel Macs"), ("MINGW64_NT x86_64", "WSL 2")]
)
def test_set_up_has_one_sentence_for_a_machine_without_jax(tmp_path, system, sentence):
    name, machine = system.split()
    (tmp_path / "uname").write_text(f'#!/bin/sh\n[ "$1" = -s ] && echo {name} || echo {machine}\n')
    (tmp_path / "uname").chmod(0o755)
    script = shutil.copy(ROOT / "tools/setup.sh", tmp_path / "project")
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    done = subprocess.run(["sh", script], env=env, capture_output=True, text=True)
    assert done.returncode == 1 and sentence in done.stderr and done.stderr.count("\n") == 1


def test_so_has_the_package_on_windows():
    code = "import sys; sys.platform = 'win32'; import jaxwatch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and "WSL 2" in done.stderr and done.stderr.count("\n") == 1


def test_an_empty_note_in_the_cache_is_written_anew(tmp_path):
    tree = trees.tree_of_commit("0" * 40, lambda: {"p/a.py": b"X = 1\n"})
    (tmp_path / "cache/trees/commits" / ("0" * 40)).write_text("")
    assert trees.tree_of_commit("0" * 40, lambda: {"p/a.py": b"X = 1\n"}) == tree


def test_damage_during_a_run_is_not_the_revisions_failure():
    file, venv = installed("__init__.py"), venvs.install(PINS, "3.12")
    environment = Environment(None, Interpreter(str(venv / "bin/python"), ()), PINS, venv=venv)
    environment.require_intact()
    file.unlink()
    with pytest.raises(JaxwatchError, match="damaged or deleted during this run") as error:
        environment.require_intact()
    assert not isinstance(error.value, BrokenRevision)
