"""The logic around scripts, nightlies and their blame, on made-up measurements."""

import json
import random
from dataclasses import replace

import made_up_jax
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
from jaxwatch.probe.case import Unsupported
from jaxwatch.workloads import notebooks

THRESHOLD = RUN_TIME.threshold(same_jaxlib=False)


def changes(answer):
    return {(c["program"], c["metric"]): (c["kind"], c["cause"]) for c in answer["changes"]}


@pytest.fixture
def script(scripted, monkeypatch):
    """`evaluate` takes 1 s, and 3 s from jaxlib 0.4.33 on. The keys of `facts` change that."""
    facts = {"runs": 0}

    def outcome(case, task, jax, jaxlib, settings):
        is_new = Version(jaxlib) >= Version("0.4.33")
        seconds = 3.0 if is_new else 1.0
        if task == "saved_programs":
            return {}
        if task == "replay":
            return {"run_time": facts.get("replayed", seconds)}
        if task not in ("traced_run", "timed_run"):
            return Unsupported(task)
        facts["runs"] += 1
        digest = str(facts["runs"]) if is_new and facts.get("is_unstable") else "same"
        if task == "timed_run":
            whole = 1 + 5 * seconds + facts.get("elsewhere", 0) * is_new
            times = {"run_time of evaluate": seconds, "run_time of step": 0.001}
            return {"wall_time": whole, **times, "lowering_digest": digest}
        each = {"shapes": "", "calls": 5, "call": 1, "compile": 0, "talks_to_host": False}
        names = ["evaluate", "step", *["step #2"] * (is_new and facts.get("retraces", 0))]
        programs = {
            name: each | {"digest": jax if facts.get("texts_differ") else ""} for name in names
        }
        lines = 100 if is_new else facts.get("lines", 100)
        return {"programs": programs, "lines_run": lines, "lowering_digest": digest}

    monkeypatch.setattr(made_up_jax, "outcome", outcome)
    (scripted.root / "train.py").write_text("class Model:\n    def build(self): ...\n")
    return facts, lambda: ask(scripted, "compare", "train.py", "0.4.31", "0.4.33", status=1)


def test_a_threefold_script_is_settled_and_blamed_in_five_runs_a_side(script):
    facts, compare = script
    answer = compare()
    worse = ("regression", "jaxlib")
    assert changes(answer) == {(None, "wall_time"): worse, ("evaluate", "run_time"): worse}
    outcomes = {(m["program"], m["metric"]): m["outcome"] for m in answer["metrics"]}
    assert outcomes["step", "run_time"] == "unchanged" and facts["runs"] == 10


def test_a_program_that_explains_little_gives_the_whole_run_no_cause(script):
    facts, compare = script
    facts["elsewhere"] = 100
    answer = compare()
    assert changes(answer)[None, "wall_time"] == ("regression", "unknown")
    assert "To settle it" in next(c["evidence"] for c in answer["changes"] if not c["program"])


def test_a_replay_that_shows_nothing_names_no_layer(script):
    facts, compare = script
    facts |= {"replayed": 1.0, "texts_differ": True}
    assert changes(compare())["evaluate", "run_time"] == ("regression", "unknown")


def test_a_run_that_does_other_work_is_judged_by_its_calls_alone(script):
    facts, compare = script
    facts |= {"lines": 3_000, "retraces": 1}
    answer = compare()
    assert list(changes(answer)) == [("evaluate", "run_time")]
    assert "step" not in {each["program"] for each in answer["metrics"]}
    assert answer["not_compared"][0]["what"] == "train wall_time"
    assert "step of train" in [each["what"] for each in answer["not_compared"]]


def test_a_text_that_varies_on_one_side_only_is_a_regression(script):
    facts, compare = script
    facts["is_unstable"] = True
    assert changes(compare())[None, "unstable_lowering"] == ("regression", "jaxlib")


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
