"""A project as it is: its environment, its modules, its tests and its benchmarks, on real JAX."""

import json
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest
from projects import git
from users import User

from jaxwatch.files import write_whole

pytestmark = pytest.mark.slow
JAX = "0.12.2"
PLANTED = (JAX, JAX, "--env-b", "PLANTED=1")
HEADER = """import os, time, jax, jax.numpy as jnp
PLANTED = "PLANTED" in os.environ
def power(x, steps):
    for _ in range(steps):
        x = jnp.tanh(x @ x)
    return x
"""


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def write(user, name, code):
    write_whole(user.folder / name, HEADER + textwrap.dedent(code))


def changes(answer):
    return {(each["case"], each["metric"], each["kind"]) for each in answer["changes"]}


def gaps(answer):
    return {each["what"]: each["why"] for each in answer["not_compared"]}


def test_all_missing_imports_are_named_at_once(user):
    user.write("import absent_one, yaml\nfrom absent_two.part import x", "train.py")
    said = user.run("compare", "train.py", JAX, JAX, status=2).stderr
    assert "--with absent-one --with absent-two --with pyyaml" in " ".join(said.split())


def test_tests_that_fail_die_or_do_nothing(user):
    code = """
        import pytest
        def test_dies(): assert not PLANTED or os.abort()
        @pytest.mark.parametrize("n", [1, 2])
        def test_breaks(n, limit): assert n * PLANTED < limit
        def test_idle(): pass
        def test_left_out(): assert not PLANTED
    """
    write_whole(
        user.folder / "tests/test_a.py",
        "import os\nPLANTED = 'PLANTED' in os.environ" + textwrap.dedent(code),
    )
    write_whole(
        user.folder / "conftest.py", "import pytest\n@pytest.fixture\ndef limit(): return 2"
    )
    answer = user.ask("compare", "tests/", *PLANTED, "--", "-k", "not left_out", status=1)
    assert changes(answer) == {
        ("tests/test_a.py::test_dies", "status", "crash"),
        ("tests/test_a.py::test_breaks[2]", "status", "crash"),
    }
    assert (
        "line 6 (def test_breaks" in answer["changes"][0]["reason"] + answer["changes"][1]["reason"]
    )
    assert (
        "compiled nothing"
        in gaps(answer)["tests/test_a.py::test_breaks[1], tests/test_a.py::test_idle"]
    )


@pytest.mark.long
def test_what_is_no_measurement_gets_no_verdict(user):
    write_whole(user.folder / "test_a.py", "def test_idle(): pass")
    assert user.ask("compare", "test_a.py::test_idle", JAX, JAX, status=2)["verdict"] == "unknown"
    assert "not found" in user.ask("compare", "test_a.py::test_gone", JAX, JAX, status=2)["error"]
    said = user.ask("compare", "test_a.py", JAX, JAX, "--", "--no-such-option", status=2)["error"]
    assert "unrecognized arguments: --no-such-option" in said


@pytest.mark.long
def test_a_hang_costs_only_its_own_test(user):
    code = "import os, time\ndef test_a(): time.sleep(999 * ('PLANTED' in os.environ))\ndef test_b(): pass"
    write_whole(user.folder / "test_a.py", code)
    answer = user.ask("compare", "test_a.py", *PLANTED, "--timeout", "8", status=1)
    assert changes(answer) == {("test_a.py::test_a", "status", "timeout")}
    assert "test_a.py::test_b" in gaps(answer)


@pytest.mark.long
@pytest.mark.parametrize("plug_in", ["pytest-benchmark", "pytest-codspeed"])
def test_a_benchmark_is_timed_as_it_asks_and_an_ordinary_test_by_its_programs(user, plug_in):
    code = """
        def test_setup_is_not_timed(benchmark):
            prepare = lambda: time.sleep(0.02 * PLANTED) or ((0.005,), {})
            benchmark.pedantic(time.sleep, setup=prepare, rounds=5)
        def test_slower(benchmark):
            assert benchmark(lambda: time.sleep(0.002 + 0.02 * PLANTED) or 7) == 7
        def test_larger():
            jax.jit(power, static_argnums=1)(jnp.eye(4), 2 + 6 * PLANTED)
    """
    write(user, "test_a.py", code)
    answer = user.ask("compare", "test_a.py", *PLANTED, "--with", plug_in, status=1)
    assert ("test_a.py::test_slower", "run_time", "regression") in changes(answer)
    assert ("test_a.py::test_larger", "hlo_chars", "regression") in changes(answer)
    assert not any("setup" in case for case, *_ in changes(answer))


@pytest.mark.long
@pytest.mark.parametrize(
    ("code", "slower", "skipped"),
    [
        (
            """
            import google_benchmark as g
            @g.register
            @g.option.arg_names(["ms"])
            @g.option.args_product([[0, 20]])
            def nap(state):
                time.sleep(0.1 * PLANTED)
                while state:
                    time.sleep(0.002 + state.range(0) / 1000 * PLANTED)
            @g.register
            def needs_more(state): state.skip_with_error("two devices")
            if __name__ == "__main__": g.main()
            """,
            "nap/ms:20",
            "needs_more",
        ),
        (
            """
            class Nap:
                params = [0, 20, 30]
                def setup(self, ms):
                    if ms == 30: raise NotImplementedError
                    time.sleep(0.1 * PLANTED)
                def time_it(self, ms): time.sleep(0.002 + ms / 1000 * PLANTED)
            """,
            "suite.Nap.time_it(20)",
            "suite.Nap.time_it(30)",
        ),
    ],
    ids=["google-benchmark", "asv"],
)
def test_a_file_of_benchmarks(user, code, slower, skipped):
    write(user, "suite.py", code)
    answer = user.ask("compare", "suite.py", *PLANTED, status=1)
    assert changes(answer) == {(slower, "run_time", "regression")}
    assert "skips itself" in gaps(answer)[skipped]


@pytest.mark.long
@pytest.mark.parametrize("words", [["pkg.train"], ["-m", "pkg.train"], ["pkg/train.py"]])
def test_a_module_runs_as_python_would_run_it(user, words):
    write_whole(user.folder / "pkg/__init__.py", "WORD = 'go'")
    code = "import sys\nfrom . import WORD\nassert __name__ == '__main__' and sys.argv[1:] == [WORD]\nassert not PLANTED"
    write(user, "pkg/train.py", code)
    answer = user.ask("compare", *words, *PLANTED, "--", "go", status=1)
    assert "assert not PLANTED" in answer["changes"][0]["reason"]


@pytest.mark.long
def test_the_other_side_is_the_environment_with_only_jax_changed(user):
    """The library is on no index, and is installed as an editable one is."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", user.folder / "env"], check=True)
    (packages,) = user.folder.glob("env/lib/*/site-packages")
    write_whole(user.folder / "lib/only_here.py", "import jax\nJAX = jax.__version__")
    write_whole(packages / "own.pth", f"{user.folder / 'lib'}\n{sysconfig.get_path('purelib')}\n")
    user.write("import only_here\nassert only_here.JAX != '0.12.1', 'the other JAX'", "train.py")
    answer = user.ask("compare", "train.py", "./env", "0.12.1", status=1)
    assert "the other JAX" in answer["changes"][0]["reason"]
    ours, theirs = (each["packages"] for each in answer["revisions"])
    assert (theirs["jaxlib"], theirs["numpy"]) == ("0.12.1", ours["numpy"])


@pytest.mark.long
def test_in_a_clone_of_jax_its_commits_need_no_setting(user):
    import jax

    subprocess.run(["cp", "-r", Path(jax.__file__).parent, user.folder], check=True)
    git(user.folder, "init", "--quiet", "--initial-branch=main")
    git(user.folder, "add", "--all", "--", "*.py")
    git(user.folder, "commit", "--quiet", "-m", "Start")
    with (user.folder / "jax/__init__.py").open("a") as file:
        file.write("EDITED = True\n")
    user.write("assert not hasattr(jax, 'EDITED')", "train.py")
    answer = json.loads(user.run("compare", "train.py", "HEAD", ".", "--json", status=1).stdout)
    assert changes(answer) == {("train", "status", "crash")}
