"""What a median, a neighbouring release or another failure could hide, on the made-up JAX."""

import itertools
import random

import made_up_jax
import pytest
from made_up_jax import plant
from packaging.version import Version
from projects import ask

from jaxwatch.probe.outcome import ProbeFailure

CASE = "cases/slow_trace.py"
PAIR = (CASE, "0.4.35", "0.4.36")
SPAN = (CASE, "--from", "0.4.35", "--to", "0.4.38")


def has(values, key):
    return isinstance(values, dict) and key in values


def slower(values, factor):
    return values | {"run_time": values["run_time"] * factor} if has(values, "run_time") else values


def giving(values, task, *numbers):
    if not has(values, "result"):
        return values
    arrays = [made_up_jax._scalar(n) | {"name": f"[{i}]"} for i, n in enumerate(numbers)]
    return values | {"result": arrays if task == "values" else str(numbers)}


def test_history_reports_small_rises_that_add_up(scripted, monkeypatch):
    plant(monkeypatch, lambda v, task, jax, env: slower(v, 1.2 ** Version(jax).micro))
    (change,) = ask(scripted, "history", *SPAN, status=1)["changes"]
    assert (change["metric"], change["ratio"]) == ("run_time", pytest.approx(1.2**3))


def test_history_says_to_avoid_the_one_release_with_another_result(scripted, monkeypatch):
    plant(monkeypatch, lambda v, task, jax, env: giving(v, task, 7 if jax == "0.4.36" else 1))
    answer = ask(scripted, "history", *SPAN, status=1)
    assert [each["kind"] for each in answer["changes"]] == ["result_changed", "recovery"]
    assert len(answer["avoid"]) == 1


def test_bisect_steps_around_another_exception(scripted, monkeypatch):
    other = ProbeFailure("error", "ImportError: other")
    errors = dict.fromkeys(["0.4.34", "0.4.35", "0.4.36"], other)
    errors["0.4.38"] = ProbeFailure("error", "ValueError: the one in question")
    plant(monkeypatch, lambda v, task, jax, env: errors.get(jax, v))
    words = (CASE, "0.4.33", "0.4.38", "--metric", "status", "--no-upstream", "--no-later")
    assert "First bad: 0.4.38" in scripted.run("jaxwatch", "bisect", *words, status=1)


def test_no_pin_leads_from_a_crash_into_a_slowdown(scripted, monkeypatch):
    def crash_then_slow(values, task, jax, env):
        if jax == "0.4.36":
            return ProbeFailure("error", "ValueError: planted")
        return slower(values, 40 if Version(jax) > Version("0.4.36") else 1)

    plant(monkeypatch, crash_then_slow)
    (change,) = ask(scripted, "explain", *PAIR, "--budget", "0", status=1)["changes"]
    assert (change["fixed_in"], change["pin"]) == ("0.4.37", "jax<=0.4.35")
    assert "On 0.4.37 its run_time is 40 times that of 0.4.35." in change["hints"]


def test_one_very_slow_process_in_five_is_not_cleared(scripted, monkeypatch):
    factors = itertools.cycle([1, 1, 1, 1, 50])

    def spiky(values, task, jax, env):
        return (
            slower(values, next(factors)) if jax == "0.4.36" and has(values, "run_time") else values
        )

    plant(monkeypatch, spiky)
    output = " ".join(scripted.run("jaxwatch", "compare", *PAIR, status=2).split())
    assert "of 48 pairs read 50 times or more" in output


def test_a_result_that_differs_and_cannot_be_read_gives_no_verdict(scripted, monkeypatch):
    full = ProbeFailure("out_of_memory", "it used over 4 GB")

    def unreadable(values, task, jax, env):
        return full if task == "values" else giving(values, task, Version(jax).micro)

    plant(monkeypatch, unreadable)
    assert ask(scripted, "compare", *PAIR, status=2)["verdict"] == "unknown"


def test_a_first_side_that_fails_at_times_is_still_compared(scripted, monkeypatch):
    failures = itertools.cycle([ProbeFailure("error", "OSError: busy"), None, None])

    def flaky(values, task, jax, env):
        return (next(failures) or values) if jax == "0.4.35" else slower(values, 40)

    plant(monkeypatch, flaky)
    changes = ask(scripted, "compare", *PAIR, status=1)["changes"]
    assert {(c["metric"], c["kind"]) for c in changes} >= {("status", "recovery")}
    assert [c["ratio"] for c in changes if c["metric"] == "run_time"] == [pytest.approx(40)]


@pytest.mark.parametrize("seed", range(3))
def test_many_noisy_values_invent_no_changed_result(scripted, monkeypatch, seed):
    draw = random.Random(seed).gauss
    plant(monkeypatch, lambda v, task, *_: giving(v, task, *(draw(1, 0.001) for _ in range(40))))
    assert not ask(scripted, "compare", *PAIR, status=0)["changes"]


def test_a_pin_says_which_other_regression_it_leaves(scripted, monkeypatch):
    def two_regressions(values, task, jax, env):
        if has(values, "peak_rss_bytes") and Version(jax) >= Version("0.4.36"):
            return {"peak_rss_bytes": 600_000_000}
        return slower(values, 40 if jax == "0.4.36" else 1)

    plant(monkeypatch, two_regressions)
    change = ask(scripted, "explain", *PAIR, "--budget", "0", status=1)["changes"][0]
    assert (change["metric"], change["pin"]) == ("run_time", "jax!=0.4.36")
    assert "The regression in peak_rss_bytes is still there on 0.4.37." in change["hints"]


def test_a_result_that_goes_wrong_in_the_second_call_is_a_change(scripted, monkeypatch):
    def wrong_later(values, task, jax, env):
        if not has(values, "result"):
            return values
        later = [made_up_jax._scalar(float("nan"))] * (jax == "0.4.36")
        return values | ({"second_result": later} if task == "values" else {"result": jax})

    plant(monkeypatch, wrong_later)
    (change,) = ask(scripted, "compare", *PAIR, status=1)["changes"]
    assert "(of call no. 2) holds nan where it held 1" in change["reason"]
