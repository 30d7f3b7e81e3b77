"""The commands, on real JAX, leave the user's files and secrets alone."""

import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from scribbles import content_of, fill, scribbles
from users import User

from jaxwatch.probe.sandbox import protections

pytestmark = pytest.mark.slow
SIDES = ("0.12.2", "0.12.2", "--env-b", "BAD=1")
CRASH = "assert 'BAD' not in os.environ"
MIRRORS = [each for each in ("landlock", "seatbelt") if protections.works(each)]


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    fill(user.folder)
    return user


def shrink(user, name, status=1, **variables):
    output = user.folder.with_name("small.py")
    words = ("shrink", name, *SIDES, "--metric", "status", "-o", output)
    return user.run(*words, status=status, **variables), output


@settings(
    max_examples=2,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(code=scribbles())
def test_the_folder_is_the_same_after_compare_and_shrink(user, code):
    script = user.write(f"{code}\n{CRASH}, JAX")
    name = user.write(f"{code}\n{CRASH}\ndef build(): return abs, (1.0,)", "forked.py")
    before = content_of(user.folder)
    assert user.ask("compare", script, *SIDES, status=1)["protection"] == protections.chosen()
    output = user.folder.with_name("small.py")
    words = ("shrink", name, *SIDES, "--metric", "status", "--budget", "1", "-o", output)
    user.run(*words, status=(1, 2))  # With 2, the time was too short to take out each write.
    assert content_of(user.folder) == before


def test_the_reproducer_writes_nothing_and_no_version_touches_the_input(user):
    (user.folder / "data.csv").write_text("1\n2\n")
    (user.folder / "shrunk_1.py").write_text("mine")
    name = user.write(f"""
        import numpy as np
        def normalise(x):
            {CRASH}
            return x
        np.savetxt("data.csv" + ".out", normalise(np.loadtxt("data.csv")))
        def build(): return abs, (1.0,)
    """)
    before = content_of(user.folder)
    output = shrink(user, name)[1]
    subprocess.run([sys.executable, output], cwd=user.folder, check=True, capture_output=True)
    assert content_of(user.folder) == before and "savetxt" not in output.read_text()


@pytest.mark.parametrize("protection", ["", *MIRRORS, "copy"])
def test_each_run_starts_from_the_folder_as_it_was(user, protection):
    """With a large file to replace and an old folder to rename, which no first attempt can."""
    (user.folder / "large.bin").write_bytes(bytes(21_000_000))
    name = user.write("""
        os.mkdir("run1")
        os.rename("runs", "old runs")
        open("large.bin", "w").close()
        def build(): return (lambda x: -x), (1.0,)
    """)
    before = content_of(user.folder)
    words = ("explain", name, "0.12.2", "0.12.2", "--metric", "stablehlo_chars")
    answer = user.ask(*words, status=0, JAXWATCH_SANDBOX=protection)
    assert [each["ratio"] for each in answer["metrics"]] == [1]
    assert content_of(user.folder) == before


def test_a_refused_write_is_an_error_that_names_the_path_and_the_option(user, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside").resolve()
    name = user.write(f"""
        if "BAD" in os.environ:
            left_open = open({str(outside / "metrics.csv")!r}, "w")
            left_open.write("1,2")
        def build(): return (lambda x: -x), (1.0,)
    """)
    words = ("explain", name, *SIDES, "--metric", "stablehlo_chars")
    mirrored = {"JAXWATCH_SANDBOX": [*MIRRORS, "copy"][0]}  # An overlay would redirect it.
    error = user.run(*words, status=2, **mirrored).stderr
    assert f"change {outside}/metrics.csv" in error and f"--allow-write {outside}," in error
    assert not any(outside.iterdir())
    user.run(*words, "--allow-write", outside, status=0, **mirrored)
    assert (outside / "metrics.csv").read_text() == "1,2"


def test_without_a_sandbox_shrink_asks_for_consent(user):
    done, output = shrink(user, user.write(CRASH), status=2, JAXWATCH_SANDBOX="copy")
    assert "--unprotected" in done.stderr and not output.exists()


def test_working_out_the_sizes_changes_no_file(user):
    name = user.write("""
        SIZES = [open("model.npy", "w").write("gone")]
        def build(size): pass
    """)
    before = content_of(user.folder)
    assert "too old" in user.run("compare", name, "0.0.1", "0.0.2", status=2).stderr.lower()
    assert content_of(user.folder) == before


def test_no_secret_reaches_an_answer_or_a_report(user):
    name = user.write("""
        os.environ["WANDB_API_KEY"] = "spelled0out0secret"
        assert "BAD" not in os.environ, (os.environ["HF"], os.environ["GITHUB_TOKEN"])
    """)
    words = ("compare", name, *SIDES, "--env", "HF=given secret", "--env=JAX_ENABLE_X64=1")
    words += ("--report", "issue.md", "--json", "--", "--token", "typed0secret")
    done = user.run(*words, status=1, GITHUB_TOKEN="inherited-secret")
    report = (user.folder / "issue.md").read_text()
    assert "secret" not in done.stdout + done.stderr + report
    assert """--env HF="${HF:?}" --env=JAX_ENABLE_X64=1""" in report
    expected = {"HF": "<hidden>", "JAX_ENABLE_X64": "1"}
    assert json.loads(done.stdout)["revisions"][0]["env"] == expected
