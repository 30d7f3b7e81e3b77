"""The logic around scripts, nightlies and their blame, on made-up measurements."""

import json
import random
from dataclasses import replace

import pytest
import scripted as scripting
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from projects import ask

from jaxwatch.analysis import paired
from jaxwatch.builds.revisions import nightlies, outside
from jaxwatch.errors import JaxwatchError
from jaxwatch.metrics import RUN_TIME
from jaxwatch.workloads import notebooks

THRESHOLD = RUN_TIME.threshold(same_jaxlib=False)


@given(st.lists(st.tuples(*[st.floats(1e-6, 100)] * 2), min_size=1, max_size=8))
def test_few_pairs_confirm_only_what_each_of_them_shows(pairs):
    outcome = paired.judge_few(pairs, THRESHOLD, paired.LARGE_IN_TIME)
    if outcome in ("regression", "improvement"):
        ratios = [(b / a) ** (1 if outcome == "regression" else -1) for a, b in pairs]
        assert len(pairs) >= 4 and min(ratios) > 1.999
        assert min(abs(b - a) for a, b in pairs) >= 0.005


def test_a_short_call_with_two_speeds_is_never_confirmed_by_few_pairs():
    speed = random.Random(0).choice
    trials = (
        [(speed([14e-6, 60e-6]), speed([14e-6, 60e-6])) for _ in range(4)] for _ in range(2_000)
    )
    assert {paired.judge_few(t, THRESHOLD, paired.LARGE_IN_TIME) for t in trials} == {
        None,
        "unchanged",
    }


@pytest.mark.parametrize("bad", ["0.4.33", "nightly"])
def test_bisect_goes_through_the_nightlies_to_the_day(scripted, monkeypatch, bad):
    days = [Version(f"0.4.33.dev202409{day:02}") for day in range(1, 10)]
    monkeypatch.setattr(nightlies, "_versions", lambda _: days)

    def install(builds, build):
        if not (origin := build.revision.outside):
            return scripting._install(builds, build)
        alike = Version("0.4.33" if origin.version >= days[5] else "0.4.31")
        release = builds.history.resolve(f"jax-v{alike}")
        found = scripting._install(builds, replace(build, revision=release, jaxlib_of=None))
        return replace(found, build=replace(found.build, revision=build.revision))

    monkeypatch.setattr(scripting.Builds, "install", install)
    (change,) = ask(scripted, "bisect", "cases/slow_loop.py", "0.4.30", bad, status=1)["changes"]
    assert (change["nightly"], change["cause"]) == ("nightly-20240906", "jaxlib")
    assert change["after"] == ("0.4.33" if bad == "0.4.33" else "nightly-20240906")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("jaxwatch compare cases/slow_loop.py 0.4.31 ./nowhere", "no environment, Python or clone"),
        ("jaxwatch compare cases/slow_loop.py 0.4.31 nightly", "Cannot list the nightlies"),
        ("jaxwatch compare cases/slow_loop.py 0.4.31 0.4.33 -- 3", "are for a script"),
        ("asv continuous 0.4.31 nightly", "Cannot list the nightlies"),
    ],
)
def test_a_wrong_name_gets_its_reason(scripted, words, message):
    assert message in scripted.run(*words.split(), status=2)


def test_installed_is_never_the_environment_that_is_only_jaxwatchs(monkeypatch, tmp_path):
    ours = outside.Path(__file__).resolve().parents[2] / ".venv"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").touch(0o755)
    monkeypatch.setattr("sys.prefix", str(ours))
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(ours))
    monkeypatch.setenv("PATH", f"{ours}/bin:{tmp_path}/bin")
    assert outside._active_python() == tmp_path / "bin/python"
    monkeypatch.setenv("PATH", f"{ours}/bin")
    with pytest.raises(JaxwatchError, match="Name the path of yours"):
        outside._active_python()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n%run other.py", "cell 1, line 2: jaxwatch cannot run %run"),
        ("x = (", "SyntaxError"),
    ],
)
def test_a_cell_that_cannot_run_is_named_before_anything_is_installed(tmp_path, source, message):
    cell = {"cell_type": "code", "metadata": {}, "source": source}
    content = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    (path := tmp_path / "a.ipynb").write_text(json.dumps(content))
    with pytest.raises(JaxwatchError, match=message):
        notebooks.read(path)
    path.write_text("{")
    with pytest.raises(JaxwatchError, match="not a notebook that can be read"):
        notebooks.read(path)


def test_a_notebook_is_known_by_its_ending_in_capitals_too(scripted):
    (scripted.root / "A.IPYNB").write_text("{")
    answer = ask(scripted, "compare", "A.IPYNB", "0.4.31", "0.4.33", status=2)
    assert "not a notebook that can be read" in answer["error"]
