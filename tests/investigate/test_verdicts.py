"""Verdicts and causes, from the commands on the made-up JAX."""

import itertools
import json
from dataclasses import replace

import made_up_jax
import pytest
import scripted as scripting
from projects import ask, git

from jaxwatch.builds.cache.venvs import LacksWheels

WARM = "slow_loop.track_run_time"


def gate(project, *args, status, **variables):
    project.asv("continuous", *args, status=status, **variables)
    return json.loads((project.root / ".asv/gate/report.json").read_text())


def test_a_first_call_that_its_run_made_slower_has_the_runs_cause(scripted):
    args = ("bisect", "cases/slow_loop.py", "0.4.31", "0.4.33", "--no-upstream")
    (change,) = ask(scripted, *args, "--metric", "first_call_time", status=1)["changes"]
    assert change["cause"] == "jaxlib" and change["evidence"].startswith("Most of it is run_time")


def test_bisect_does_not_blame_the_commit_at_which_the_jaxlib_switches(scripted):
    args = ("bisect", "cases/slow_loop.py", "jax/switch~1", "jax/switch", "--metric", "run_time")
    (change,) = ask(scripted, *args, status=1)["changes"]
    assert (change["cause"], change["commit"]) == ("jaxlib", None)
    assert change["jaxlibs"] == ["0.4.31", "0.4.33"]


def test_nor_does_find(scripted):
    output = scripted.asv("find", "jax/switch^!", WARM, "--skip-save")
    assert "appears where the jaxlib switches" in output
    assert "from 0.4.31 to 0.4.33" in output


def test_nor_does_backfill_which_confirms_the_slowdown(scripted):
    output = scripted.run("jaxwatch", "backfill", "jax/switch", "-b", WARM)
    assert "jaxlib 0.4.31 -> 0.4.33, which comes in at" in output and "<0.4.34" not in output
    (path,) = scripted.root.glob("results/*/confirmations.jsonl")
    assert json.loads(path.read_text())["finding"]["kind"] == "regression"


def test_a_backfilled_switch_on_main_is_listed_with_its_cause(scripted, tmp_path):
    upstream = tmp_path / "switching.git"
    git(tmp_path, "clone", "--bare", scripted.env["JAXWATCH_JAX_REPO"], upstream)
    git(upstream, "branch", "--force", "main", "switch")
    scripted.env["JAXWATCH_JAX_REPO"] = str(upstream)
    scripted.run("jaxwatch", "backfill", "jax/main", "-b", WARM)
    (listed,) = json.loads(scripted.run("jaxwatch", "regressions", "--json"))["regressions"]
    assert (listed["start"]["evidence"], listed["cause"]) == ("pairs", "jaxlib")


def test_two_releases_are_judged_by_the_wide_thresholds_and_never_by_the_shortcut(scripted):

    selection = ("-b", "slow_loop.track_(run_time|hlo_chars)")
    findings = gate(scripted, "jax-v0.4.31", "jax-v0.4.36", *selection, status=1)["findings"]
    kinds = {finding["metric"]: finding["kind"] for finding in findings}
    assert kinds == {"run_time": "regression", "hlo_chars": "unchanged"}


@pytest.mark.parametrize(
    ("options", "variables", "status", "verdict"),
    [
        ((), {}, 1, "regression"),
        ((), {"JAXWATCH_ACCEPT": "true"}, 0, "accepted"),
        (("--factor", "1000"), {}, 0, "pass"),
    ],
)
def test_a_regression_fails_unless_accepted_or_within_the_factor(
    scripted, options, variables, status, verdict
):
    args = ("0.4.31", "0.4.33", "-b", "slow_loop.track_hlo_chars", *options)
    assert gate(scripted, *args, status=status, **variables)["verdict"] == verdict


@pytest.mark.parametrize(
    ("options", "status"),
    [((), 1), (("--tolerance", "0.1"), 1), (("--tolerance", "0.6"), 0), (("--ignore-result",), 0)],
)
def test_a_changed_result_can_be_tolerated_or_waived(scripted, options, status):
    answer = ask(
        scripted, "compare", "cases/fragile.py", "0.4.33", "0.4.35", *options, status=status
    )
    assert [change["kind"] for change in answer["changes"]] == ["result_changed"] * status


def test_a_branch_of_jax_that_demands_another_jaxlib_is_said_to(scripted):
    report = gate(scripted, "jax/switch~1", "jax/switch", "-b", WARM, status=1)
    assert any("needs jaxlib 0.4.33, and the base ran on 0.4.31" in n for n in report["notes"])
    assert any("XLA's later changes went untested" in note for note in report["notes"])


@pytest.mark.parametrize("has_wheels", [True, False])
def test_a_pair_runs_on_one_python_where_one_serves_both(scripted, monkeypatch, has_wheels):
    def install(builds, build):
        if build.python == "3.13" and build.label == "0.4.33" and not has_wheels:
            raise LacksWheels("planted")
        found = scripting._install(builds, build)
        python = build.python or ("3.13" if build.label == "0.4.34" else "3.12")
        packages = {**found.build.packages, "python": python}
        return replace(found, build=replace(found.build, packages=packages), python=python)

    monkeypatch.setattr(scripting.Builds, "install", install)
    answer = ask(
        scripted,
        "compare",
        "cases/slow_trace.py",
        "0.4.33",
        "0.4.34",
        "--report",
        "issue.md",
        status=1,
    )
    named = "Python 3.13" if has_wheels else "Python 3.12 and 3.13"
    assert named in (scripted.root / "issue.md").read_text()
    pythons = [revision["packages"]["python"] for revision in answer["revisions"]]
    assert pythons == ["3.13" if has_wheels else "3.12", "3.13"]
    assert {change["cause"] for change in answer["changes"]} == {"jax" if has_wheels else "unknown"}


@pytest.mark.parametrize(("main", "cause"), [("switch", "jaxlib"), ("main", "unknown")])
def test_the_commits_at_a_switch_of_jaxlib_tell_what_nothing_else_does(
    scripted, monkeypatch, main, cause
):
    git(scripted.env["JAXWATCH_JAX_REPO"], "update-ref", "refs/heads/main", main)
    monkeypatch.delitem(made_up_jax._ANSWERS, "export")
    packages = made_up_jax.packages
    monkeypatch.setattr(
        made_up_jax,
        "packages",
        lambda jax, lib: packages("0.4.29" if (jax, lib) == ("0.4.33", "0.4.31") else jax, lib),
    )
    args = ("bisect", "cases/slow_loop.py", "0.4.31", "0.4.33", "--no-upstream")
    (change,) = ask(scripted, *args, status=1)["changes"]
    assert change["cause"] == cause
    assert ("jaxlib switches" if main == "switch" else "To settle it") in change["evidence"]


@pytest.mark.parametrize(("slow_in", "cause"), [("library", "library"), ("jaxlib", "jaxlib")])
def test_two_releases_that_bring_two_versions_of_a_library_are_crossed(
    scripted, monkeypatch, slow_in, cause
):
    def install(builds, build):
        own = {"0.4.31": "tool==1", "0.4.33": "tool==2"}[build.revision.label]
        found = scripting._install(builds, replace(build, requirements=(own,)))
        jax, jaxlib = found.interpreter.expects
        if slow_in == "library":  # The made-up slow_loop.py follows its jaxlib.
            jaxlib = {"1": "0.4.31", "2": "0.4.33"}[found.build.libraries["tool"]]
        interpreter = replace(found.interpreter, expects=(jax, jaxlib))
        return replace(found, interpreter=interpreter)

    monkeypatch.setattr(scripting.Builds, "install", install)
    monkeypatch.delitem(made_up_jax._ANSWERS, "export")  # It would not tell the two apart here.
    answer = ask(scripted, "compare", "cases/slow_loop.py", "0.4.31", "0.4.33", status=1)
    (change,) = (each for each in answer["changes"] if each["metric"] == "run_time")
    assert (change["cause"], change["library"]) == (cause, "tool" if cause == "library" else None)
    assert ("the two versions of tool on jax" in change["evidence"]) == (cause == "library")


@pytest.mark.parametrize(("factor", "pairs"), [(1, 12), (1000, 4)])
def test_a_large_change_in_a_long_call_is_settled_by_few_pairs(
    scripted, monkeypatch, factor, pairs
):
    outcome, taken = made_up_jax.outcome, []

    def longer(case, task, *build):
        found = outcome(case, task, *build)
        taken.append(task)
        return {k: v * factor for k, v in found.items()} if task == "timings" else found

    monkeypatch.setattr(made_up_jax, "outcome", longer)
    args = ("compare", "cases/slow_loop.py", "0.4.33", "0.4.33", "--env-a", "XLA_FLAGS=--old")
    changes = ask(scripted, *args, status=1)["changes"]
    assert [c["kind"] for c in changes if c["metric"] == "run_time"] == ["regression"]
    assert taken.count("timings") == 2 * pairs


@pytest.mark.parametrize(("selection", "pairs"), [("run_time|hlo_chars", 4), ("run_time", 48)])
def test_only_a_gate_that_has_failed_gives_up_on_an_unsteady_timing(
    scripted, monkeypatch, selection, pairs
):
    outcome, speeds = made_up_jax.outcome, itertools.cycle([1, 4, 1, 4, 4, 1, 4, 1, 1, 4, 1])

    def unsteady(case, task, *build):
        return {"run_time": next(speeds)} if task == "warm_call" else outcome(case, task, *build)

    monkeypatch.setattr(made_up_jax, "outcome", unsteady)
    monkeypatch.setattr("jaxwatch.investigate.questions.gate.PATIENCE_SECONDS", 0.0)
    words = ("0.4.31", "0.4.33", "-b", f"slow_loop.track_({selection})")
    findings = gate(scripted, *words, status=int(pairs == 4))["findings"]
    (timing,) = (each for each in findings if each["metric"] == "run_time")
    assert timing["pairs"] == pairs and (timing["kind"] == "unconfirmed") == (pairs == 4)


def test_a_cases_first_and_warm_calls_share_each_process(scripted, monkeypatch):
    outcome, tasks = made_up_jax.outcome, set()

    def noted(case, task, *build):
        tasks.add(task)
        return outcome(case, task, *build)

    monkeypatch.setattr(made_up_jax, "outcome", noted)
    words = ("0.4.31", "0.4.33", "-b", "slow_loop.track_(run|first_call)_time")
    findings = gate(scripted, *words, status=1)["findings"]
    ratios = {each["metric"]: each["ratio"] for each in findings}
    assert ratios == pytest.approx({"run_time": 40, "first_call_time": 0.13 / 0.091})
    assert "timings" in tasks and not tasks & {"warm_call", "first_call"}
