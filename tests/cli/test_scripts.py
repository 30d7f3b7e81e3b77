"""Scripts, notebooks, and revisions from outside the history, on real JAX."""

import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from projects import git, replace_in
from users import User

from jaxwatch.builds import sources
from jaxwatch.builds.environments import Builds
from jaxwatch.builds.revisions.history import History

pytestmark = pytest.mark.slow
TWO_LOOPS = """
    import argparse, timeit
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, required=True)
    steps = parser.parse_args().steps

    @jax.jit
    def search(x):
        return jax.lax.while_loop(lambda s: s[0] < steps, lambda s: (s[0] + 1, s[1] * 0.5 + 1), (0, x))

    @jax.jit
    def double(x):
        return 2 * x

    if __name__ == "__main__":
        print(search(1.0), double(1.0), time.time())
"""
SIZE = """
    import inspect
    POWERS = 30 if "planted" in inspect.getsource(jax.block_until_ready) else 3
    def build(): return lambda x: sum(x**k for k in range(POWERS)), (1.0,)
"""


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def old(tmp_path):
    """The cached environment of 0.4.31."""
    builds = Builds(History(tmp_path), None)
    return builds.install(builds.of(builds.history.resolve("0.4.31")))


def plant(tree):
    start = "def block_until_ready(x):\n"
    replace_in(tree / "jax/_src/api.py", start, f"{start}  # planted\n")


def test_a_script_is_compared_program_by_program_and_blamed_by_replay(user):
    args = ("bisect", user.write(TWO_LOOPS), "0.4.31", "0.4.33", "--metric", "run_time")
    done = user.run(
        *args, "--no-later", "--json", "--report", "r.md", "--", "--steps", "300000", status=1
    )
    answer = json.loads(done.stdout)
    (change,) = answer["changes"]
    assert (change["program"], change["kind"], change["cause"]) == (
        "search",
        "regression",
        "jaxlib",
    )
    assert "lowered text of search from 0.4.31" in change["evidence"]
    assert {m["program"] for m in answer["metrics"]} == {"search", "double"}
    assert "run_time --no-later -- --steps 300000\n" in (user.folder / "r.md").read_text()


def test_a_scripts_exit_status_is_a_finding_and_a_missing_import_an_error(user):
    name = user.write("raise SystemExit(3 * ('FAIL' in os.environ))")
    answer = user.ask("compare", name, "0.4.31", "0.4.31", "--env-b", "FAIL=1", status=1)
    ((program, kind, reason),) = ((c["program"], c["kind"], c["reason"]) for c in answer["changes"])
    assert (program, kind) == (None, "crash") and "line 3" in reason and "status 3" in reason
    done = user.run("compare", user.write("import sklearn"), "0.4.31", "0.4.31", status=2)
    assert "--with scikit-learn" in done.stderr


@pytest.mark.long
def test_an_environment_is_measured_as_it_is_and_a_working_tree_with_its_edits(user, old):
    clone = user.folder / "my jax"
    shutil.copytree(Path(old.interpreter.paths[0], "jax"), clone / "jax")
    git(clone, "init", "--quiet", "--initial-branch=main")
    git(clone, "add", "jax/version.py", "jax/_src/api.py")
    git(clone, "commit", "--quiet", "-m", "start", GIT_COMMITTER_DATE="2024-08-01T00:00:00Z")
    replace_in(clone / "jax/version.py", '_version = "0.4.31"', '_version = "0.4.32"')
    text = (clone / "jax/version.py").read_text()
    (clone / "jax/version.py").write_text(re.sub(r"(?m)^(_release_version.*= ).*", r"\1None", text))
    plant(clone)
    # An environment with the same jaxlib, and without psutil.
    venv = user.folder / "my env"
    user.spawn(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/*/site-packages")
    for package in Path(old.interpreter.executable).parents[1].glob("lib/*/site-packages/*"):
        if not package.name.startswith(("psutil", "_", "asv")):
            (site / package.name).symlink_to(package)
    (site / "jax").symlink_to(Path(old.interpreter.paths[0], "jax"))
    before = sorted(venv.rglob("*"))

    args = ("bisect", user.write(SIZE), "installed", "my jax", "--metric", "stablehlo_chars")
    answer = user.ask(*args, status=1, VIRTUAL_ENV=str(venv))
    ((first, last, cause),) = ((c["before"], c["after"], c["cause"]) for c in answer["changes"])
    # The release of the environment's version lies between the two.
    assert (first, last, cause) == ("0.4.31", "my jax", "jax")
    assert [(r["name"], r["packages"]["jax"]) for r in answer["revisions"]] == [
        ("installed", "0.4.31"),
        ("my jax", "0.4.32.dev0"),
    ]
    assert "XLA's later changes went untested" in answer["notes"][-1]
    assert sorted(venv.rglob("*")) == before


def write_wheel(index, name, version, tag, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    (index / name).mkdir(parents=True)
    with zipfile.ZipFile(index / name / f"{name}-{version}-{tag}.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


@pytest.mark.long
def test_a_nightly_comes_from_the_index_of_jax(user, old, serve_folder):
    version, index = "0.4.32.dev20240815", user.folder / "simple"
    (site,) = Path(old.interpreter.executable).parents[1].glob("lib/*/site-packages")
    tag = re.findall(r"Tag: (.*)", next(site.glob("jaxlib-*/WHEEL")).read_text())[0]
    for name, folder in (("jax", Path(old.interpreter.paths[0])), ("jaxlib", site)):
        files = sources.inside(name, sources.read_folder(folder / name))
        stated = files[f"{name}/version.py"].decode().replace("0.4.31", "0.4.32", 1)
        files[f"{name}/version.py"] = f"{stated}\n__version__ = {version!r}\n"
        if name == "jax":
            start = b"def block_until_ready(x):\n"
            files["jax/_src/api.py"] = files["jax/_src/api.py"].replace(
                start, start + b"  # planted\n"
            )
        write_wheel(index, name, version, "py3-none-any" if name == "jax" else tag, files)
    variables = {"JAXWATCH_JAX_INDEX": serve_folder(index)}

    args = ("bisect", user.write(SIZE), "0.4.31", "nightly", "--metric", "stablehlo_chars")
    answer = user.ask(*args, "--no-later", status=1, **variables)
    assert [change["after"] for change in answer["changes"]] == ["nightly-20240815"]
    assert {answer["revisions"][1]["packages"][name] for name in ("jax", "jaxlib")} == {version}
    done = user.run("compare", "case.py", "0.4.31", "nightly-20240901", status=2, **variables)
    assert "Nearest: nightly-20240815" in done.stderr
    shutil.rmtree(index)


THREE_RESULTS = """
    import numpy as np
    B, start = "B" in os.environ, np.float32(time.time_ns() % 10**6 / 10**7 + 0.1)

    @jax.jit
    def chain(x):
        def step(_, x):
            return 3.9 * x - 3.9 * x * x if B else 3.9 * x * (1 - x)
        return jax.lax.fori_loop(0, 300, step, x)

    @jax.jit
    def loss(x):
        return x * (3.0 if B else 2.0)

    print(chain(np.full(4, start) + np.arange(4, dtype="f") / 7), jax.jit(jnp.negative)(start))
    print(loss(start))
"""


def test_a_scripts_wrong_value_is_told_from_amplified_rounding_and_from_other_inputs(user):
    words = ("0.4.31", "0.4.31", "--env-b", "B=1", "--metric", "result", "--budget", "0")
    answer = user.ask("explain", user.write(THREE_RESULTS), *words, status=1)
    (change,) = answer["changes"]
    assert (change["program"], change["kind"]) == ("loss", "result_changed")
    assert change["place"] == "case.py:13" and "later program" not in change["reason"]
    (gap,) = answer["not_compared"]
    assert gap["what"] == "the result of chain" and "amplifies rounding" in gap["why"]


@pytest.mark.long
def test_a_run_of_hours_is_sampled_and_one_that_converges_later_is_a_finding(user):
    body = """
        step, x = jax.jit(lambda x: x + 1), 0
        for number in range(10**12 if "B" in os.environ else 100):
            x = step(x)
    """
    answer = user.ask("compare", user.write(body), "0.4.31", "0.4.31", "--env-b", "B=1", status=1)
    assert answer["seconds"]["sampled"] and answer["changes"][0]["metric"] == "calls"
    assert "the rest of case, which was not run" in [gap["what"] for gap in answer["not_compared"]]


@pytest.mark.long
def test_explain_begins_with_the_runs_that_compare_has_made(user):
    words = user.write("jax.jit(abs)(1.0)", "again.py"), "latest", "latest"
    notes = [
        user.ask(command, *words, status=(0, 2))["notes"] for command in ("compare", "explain")
    ]
    assert ["went on from" in " ".join(each) for each in notes] == [False, True]
