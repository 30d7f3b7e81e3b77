"""The decisions hold on a made-up JAX with noise, one-off failures and a device to share."""

import itertools
import json
import random
from types import SimpleNamespace

import made_up_jax
import pytest
import scripted as scripting
from hypothesis import given
from hypothesis import strategies as st
from made_up import paired, release, series_of
from made_up_jax import plant
from projects import ask
from scripted import add_noise

from jaxwatch.investigate import runner
from jaxwatch.investigate.trial import Trial
from jaxwatch.model import Workload
from jaxwatch.probe.outcome import Outcome, ProbeFailure
from jaxwatch.probe.subjects import CaseFile

LOOP = "cases/slow_loop.py"
WARM = ("-b", "slow_loop.track_run_time")
CRASH = ProbeFailure("crash", "the process was killed by SIGKILL")


def gate(project, *args, status):
    project.asv("continuous", *args, status=status)
    return json.loads((project.root / ".asv/gate/report.json").read_text())


@given(st.sampled_from([0.01, 0.3, 3.0, 500.0]), st.sampled_from([0.0, 1.0]), st.integers())
def test_a_trial_tells_a_slowdown_or_a_fix_from_noise(whole, share, seed):
    noise, series = random.Random(seed), series_of("run_time")

    def pair(*_):
        return [
            Outcome({"run_time": each * noise.uniform(0.8, 1.25)}) for each in (1, whole**share)
        ]

    workload = Workload("case", CaseFile("case.py"), (series,), timeout=1)
    trial = Trial(SimpleNamespace(pair=pair), workload, release(1), release(2))
    seen = trial.shows(paired(series, release(1), release(2), 1, whole))
    assert seen.answer == ("yes" if share else "no")


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_a_mishap_raise_no_alarm_and_hide_no_culprit(scripted, monkeypatch, seed):
    add_noise(monkeypatch, seed, mishaps=[1 + 7 * seed])
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.35", status=0)
    assert answer["verdict"] == "same" and "failed in 1 of" in answer["not_compared"][0]["why"]
    (change,) = ask(scripted, "bisect", LOOP, "0.4.25", "0.4.35", "--no-upstream", status=1)[
        "changes"
    ]
    told = [change[key] for key in ("metric", "after", "cause", "fixed_in")]
    assert told == ["run_time", "0.4.33", "jaxlib", "0.4.36"]


@pytest.mark.parametrize("process", range(4))
def test_one_failure_of_either_side_leaves_the_gate_its_slowdown(scripted, monkeypatch, process):
    add_noise(monkeypatch, 0, mishaps=[process])
    (finding,) = gate(scripted, "0.4.31", "0.4.33", *WARM, status=1)["findings"]
    assert (finding["kind"], finding["ratio"]) == ("regression", pytest.approx(40, rel=0.25))


def test_timed_runs_that_fail_on_both_sides_give_no_verdict(scripted, monkeypatch):
    plant(monkeypatch, lambda found, task, *_: CRASH if task == "timings" else found)
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=2)
    assert answer["verdict"] == "unknown" and "No change" not in answer["summary"]
    assert answer["not_compared"][0]["what"] == "slow_loop run_time"


def test_a_large_ratio_that_stays_unconfirmed_gives_no_verdict(scripted, monkeypatch):
    speeds = itertools.cycle([8, 0.2, 3])

    def unsteady(found, task, jax, _):
        is_timed = task in ("timings", "warm_call") and jax == "0.4.34"
        return found | {"run_time": found["run_time"] * next(speeds)} if is_timed else found

    plant(monkeypatch, unsteady)
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=2)
    assert answer["verdict"] == "unknown" and "too unsteady" in answer["not_compared"][0]["why"]
    assert "may have got worse" in gate(scripted, "0.4.33", "0.4.34", *WARM, status=2)["error"]


def test_history_does_not_clear_a_step_on_two_lucky_pairs(scripted, monkeypatch):
    speeds = itertools.chain([1, 1], itertools.repeat(1.6))

    def slower(found, task, jax, _):
        is_timed = task in ("timings", "warm_call") and jax == "0.4.31"
        return found | {"run_time": found["run_time"] * next(speeds)} if is_timed else found

    plant(monkeypatch, slower)
    answer = ask(scripted, "history", LOOP, "--from", "0.4.30", "--to", "0.4.31", status=1)
    assert [change["metric"] for change in answer["changes"]] == ["run_time"]


def test_a_hang_that_comes_and_goes_leads_the_answer(scripted, monkeypatch):
    hangs = itertools.cycle([False, False, True, False, True])
    hang = ProbeFailure("timeout", "it did not finish within 120 s, at slow_loop.py, line 2")
    plant(monkeypatch, lambda found, _, jax, __: hang if jax == "0.4.33" and next(hangs) else found)
    answer = ask(scripted, "compare", LOOP, "0.4.31", "0.4.33", status=1)
    first = answer["changes"][0]
    assert (first["metric"], first["kind"]) == ("status", "timeout")
    assert "it hangs in" in answer["summary"] and "line 2" in first["reason"]


def test_a_failure_that_both_sides_have_at_times_is_no_change(scripted, monkeypatch):
    fails = {
        jax: itertools.cycle([jax == "0.4.34", False, False, True]) for jax in ("0.4.33", "0.4.34")
    }
    plant(
        monkeypatch,
        lambda found, task, jax, _: CRASH if task == "exact" and next(fails[jax]) else found,
    )
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=0)
    assert not answer["changes"] and "and in 1 on 0.4.33" in answer["not_compared"][0]["why"]


def test_a_wrong_result_is_no_crash(scripted, monkeypatch):
    wrong = ProbeFailure("wrong_result", "array 0 holds 2 where NumPy gives 1")
    plant(monkeypatch, lambda found, _, jax, __: wrong if jax == "0.4.34" else found)
    (change,) = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=1)["changes"]
    assert change["kind"] == "wrong_result"


@pytest.mark.parametrize("failing", [(0, 1), (1,)])
def test_two_sides_that_cannot_share_a_device_take_turns(scripted, monkeypatch, failing):
    def sharing(jobs, timeout):
        full = Outcome.failed("out_of_memory", "RESOURCE_EXHAUSTED")
        found = scripting._measure(jobs, timeout)
        return [full if len(jobs) > 1 and i in failing else each for i, each in enumerate(found)]

    monkeypatch.setattr(runner, "measure_in_turns", sharing)
    scripted.env["JAXWATCH_BACKEND"] = "cuda"
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=0)
    assert (answer["verdict"], answer["device"]) == ("same", "cuda")


def test_the_shells_settings_apply_to_both_sides_of_a_users_program_alone(scripted, monkeypatch):
    seen = set()

    def noting(jobs, timeout):
        variables = [probe.interpreter.variables() for probe, _ in jobs]
        seen.update((each["JAX_PLATFORMS"], each.get("JAX_ENABLE_X64")) for each in variables)
        return scripting._measure(jobs, timeout)

    monkeypatch.setattr(runner, "measure_in_turns", noting)
    shell = {"JAX_PLATFORMS": "cuda", "JAX_ENABLE_X64": "1", "JAX_COMPILATION_CACHE_DIR": "cache"}
    output = scripted.run("jaxwatch", "compare", LOOP, "0.4.33", "0.4.34", **shell)
    assert output.startswith("Device: cuda, JAX_ENABLE_X64=1. ") and seen == {("cuda,cpu", "1")}
    seen.clear()
    scripted.asv("continuous", "0.4.33", "0.4.34", *WARM, **shell)
    assert seen == {("cpu", None)}
    words = ("jaxwatch", "compare", LOOP, "0.4.33", "0.4.34")
    assert "Unset JAX_PLATFORMS" in scripted.run(*words, status=2, JAX_PLATFORMS="metal")


def test_bisect_keeps_a_failure_that_only_the_unwatched_run_shows(scripted, monkeypatch):
    def script(found, task, jax, _):
        is_bad = task == "timed_run" and jax >= "0.4.34"
        return ProbeFailure("error", "ValueError: x") if is_bad else {"wall_time": 1.0}

    plant(monkeypatch, script)
    (scripted.root / "train.py").write_text("import jax")
    words = ("bisect", "train.py", "0.4.30", "0.4.35", "--no-later", "--no-upstream")
    for options in ((), ("--metric", "status")):
        (change,) = ask(scripted, *words, *options, status=1)["changes"]
        assert (change["kind"], change["after"], change["cause"]) == ("crash", "0.4.34", "jax")


@pytest.mark.parametrize(
    ("loss", "kinds"),
    [
        (lambda: [4.0], []),
        (lambda: [float("nan")], ["result_changed"]),
        (lambda: [random.random()], ["result_changed"]),
        (None, ["result_changed"]),
    ],
)
def test_a_value_that_never_repeats_hides_no_change_in_another(scripted, monkeypatch, loss, kinds):
    seconds = itertools.count(1)

    def with_a_duration(found, task, jax, _):
        if task not in ("exact", "values"):
            return found
        values = {"seconds": next(seconds), "loss": 4.0 if jax == "0.4.33" else loss and loss()[0]}
        arrays = [made_up_jax._scalar(v) | {"name": k} for k, v in values.items() if v is not None]
        return found | {"result": arrays if task == "values" else str(values)}

    plant(monkeypatch, with_a_duration)
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=len(kinds))
    assert [change["kind"] for change in answer["changes"]] == kinds


def test_a_count_that_is_drawn_at_random_is_no_change(scripted, monkeypatch):
    counts = itertools.cycle([15, 17, 19])
    plant(
        monkeypatch,
        lambda found, task, *_: (
            found | {"compilations": next(counts)} if task == "exact" else found
        ),
    )
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.33", status=0)
    assert "differs from run to run" in answer["not_compared"][0]["why"]


def test_bisect_of_one_metric_does_not_pass_over_a_changed_result(scripted):
    words = ("cases/fragile.py", "0.4.33", "0.4.35", "--metric", "hlo_chars")
    assert "--metric result" in ask(scripted, "bisect", *words, status=2)["not_compared"][0]["why"]


def test_memory_that_grows_too_slowly_to_be_told_gives_no_verdict(scripted, monkeypatch):
    untold = {"recompilations": 0}
    plant(
        monkeypatch,
        lambda found, task, jax, _: untold if (task, jax) == ("repeated", "0.4.34") else found,
    )
    answer = ask(scripted, "compare", LOOP, "0.4.33", "0.4.34", status=2)
    assert answer["not_compared"][0]["what"] == "slow_loop memory_growth"
