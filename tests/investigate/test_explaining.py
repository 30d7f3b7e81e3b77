"""Workarounds, later fixes and pins, on the made-up JAX."""

import json
import re
from pathlib import Path

import made_up_jax
import pytest
from packaging.version import Version
from projects import ask

from jaxwatch.cli import reasons
from jaxwatch.investigate.advice.switches import Switches, candidates
from jaxwatch.probe.outcome import ProbeFailure

CURE = made_up_jax.CURE
LOOP = ("cases/slow_loop.py", "0.4.31", "0.4.33", "--metric", "run_time")


@pytest.fixture
def offered(monkeypatch):
    """Two flags, of which the made-up JAX heeds one."""
    flags = {"xla_cpu_idle": "true", "xla_cpu_new_runtime": "true"}
    monkeypatch.setattr(Switches, "of", lambda _: Switches(flags, {}))
    return flags


def test_the_flag_the_fix_and_the_pin_are_found(scripted, offered):
    (change,) = ask(scripted, "explain", *LOOP, status=1)["changes"]
    (workaround,) = change["workarounds"]
    assert (workaround["env"], workaround["ratio"]) == (CURE, pytest.approx(1 / 40))
    assert (change["fixed_in"], change["pin"]) == ("0.4.36", "jax!=0.4.33,!=0.4.34,!=0.4.35")
    assert change["left"] == pytest.approx(1.5)
    assert (workaround["works_on"], workaround["compiler_options"]) == (
        ["0.4.33"],
        {"xla_cpu_new_runtime": False},
    )
    assert [cost["name"] for cost in change["explanation"]] == ["while in f"]


def test_no_flag_is_invented(scripted, offered):
    del offered["xla_cpu_new_runtime"]
    output = scripted.run("jaxwatch", "explain", *LOOP, "--no-later", status=1)
    assert "flags and options helped" in output and "Workaround" not in output


def test_a_flag_that_changes_the_result_is_not_offered(scripted, offered, monkeypatch):
    outcome = made_up_jax.outcome

    def wrong_with_it(case, task, jax, jaxlib, settings):
        found = outcome(case, task, jax, jaxlib, settings)
        is_wrong = task == "values" and dict(settings) == CURE
        return found | {"result": [made_up_jax._scalar(7.0)]} if is_wrong else found

    monkeypatch.setattr(made_up_jax, "outcome", wrong_with_it)
    (change,) = ask(scripted, "explain", *LOOP, "--no-later", status=1)["changes"]
    assert not change["workarounds"] and "it changes the result" in change["hints"][0]
    waived = ask(scripted, "explain", *LOOP, "--no-later", "--ignore-result", status=1)
    assert [each["env"] for each in waived["changes"][0]["workarounds"]] == [CURE]


def test_identical_sides_get_no_explanation(scripted, offered):
    answer = ask(scripted, "explain", "cases/slow_loop.py", "0.4.33", "0.4.33", status=0)
    assert (answer["changes"], answer["files"]) == ([], {})


def test_a_fix_that_leaves_some_of_it_is_said_to_be_mostly_one(scripted):
    output = " ".join(scripted.run("jaxwatch", "bisect", *LOOP, "--no-upstream", status=1).split())
    assert "Mostly fixed in 0.4.36, where it is still 1.5 times" in output
    assert "jaxwatch explain cases/slow_loop.py 0.4.31 0.4.33" in output


def test_an_open_regression_is_pinned_below_and_its_flag_is_run_on_the_newest(
    scripted, offered, monkeypatch
):
    outcome = made_up_jax.outcome

    def never_fixed(case, task, jax, jaxlib, settings):
        if settings and jax == "0.12.2":
            return ProbeFailure("crash", "Unknown flag in XLA_FLAGS")
        return outcome(case, task, jax, "0.4.31" if jax == "0.4.31" else "0.4.33", settings)

    monkeypatch.setattr(made_up_jax, "outcome", never_fixed)
    (change,) = ask(scripted, "explain", *LOOP, status=1)["changes"]
    (workaround,) = change["workarounds"]
    assert (change["fixed_in"], change["pin"]) == (None, "jax<=0.4.31")
    assert (workaround["works_on"], workaround["fails_on"]) == (["0.4.33"], ["0.12.2"])


def test_a_release_at_the_edge_of_a_fix_does_not_hide_the_next(scripted, offered, monkeypatch):
    # Near the bar, the careful comparison can disagree with the search that led to a release.
    states = iter(["open", "mostly fixed"])
    monkeypatch.setattr("jaxwatch.investigate.advice.later.recovery", lambda *_: next(states))
    (change,) = ask(scripted, "explain", *LOOP, status=1)["changes"]
    assert (change["fixed_in"], change["left"]) == ("0.4.37", pytest.approx(1.5))
    assert change["pin"] == "jax>=0.4.37"


def test_a_rise_that_nobody_feels_earns_no_pin(scripted):
    words = ("cases/slow_trace.py", "0.4.31", "0.4.35", "--metric", "trace_time", "--no-upstream")
    (change,) = ask(scripted, "bisect", *words, status=1)["changes"]
    assert change["pin"] is None and "still 3 times" in change["hints"][0]


def test_a_pin_never_leads_to_a_newest_release_that_fails(scripted, monkeypatch):
    outcome = made_up_jax.outcome
    broken = ProbeFailure("error", "AttributeError: gone")
    monkeypatch.setattr(
        made_up_jax, "outcome", lambda *a: broken if a[2] == "0.12.2" else outcome(*a)
    )
    (change,) = ask(scripted, "explain", LOOP[0], "0.4.31", "0.4.35", status=1)["changes"][:1]
    assert (change["fixed_in"], change["pin"]) == ("0.4.36", "jax==0.4.36")


def test_a_pin_never_leads_to_another_result(scripted):
    words = ("cases/fragile.py", "0.4.33", "0.4.34", "--metric", "status", "--no-upstream")
    (change,) = ask(scripted, "bisect", *words, status=1)["changes"]
    assert (change["fixed_in"], change["pin"]) == ("0.4.35", "jax<=0.4.33")


def test_a_file_that_sets_flags_itself_is_told_to_add_the_cure_there(scripted, offered):
    with (scripted.root / LOOP[0]).open("a") as file:
        file.write("import os; os.environ['XLA_FLAGS'] = ''")
    (change,) = ask(scripted, "explain", *LOOP, "--no-later", status=1)["changes"]
    assert "Add the flag to the XLA_FLAGS that slow_loop.py sets" in change["hints"][0]


def test_a_crash_that_comes_from_one_sides_setting_gets_no_fix_and_no_pin(
    scripted, offered, monkeypatch
):
    outcome, crash = made_up_jax.outcome, ProbeFailure("error", "AssertionError")
    monkeypatch.setattr(made_up_jax, "outcome", lambda *a: crash if "B" in a[4] else outcome(*a))
    words = ("cases/slow_trace.py", "0.4.31", "0.4.33", "--env-b", "B=1")
    (change,) = ask(scripted, "explain", *words, status=1)["changes"]
    assert (change["kind"], change["fixed_in"], change["pin"]) == ("crash", None, None)


@pytest.mark.parametrize(("bad", "kind"), [("0.4.34", "crash"), ("0.4.35", "result_changed")])
def test_a_crash_and_a_changed_result_get_their_layer_and_a_cure(
    scripted, offered, monkeypatch, bad, kind
):
    outcome = made_up_jax.outcome

    def cured(case, task, jax, jaxlib, settings):
        return outcome(
            case, task, *(["0.4.33"] * 2 if settings == CURE else [jax, jaxlib]), settings
        )

    monkeypatch.setattr(made_up_jax, "outcome", cured)
    (change,) = ask(scripted, "explain", "cases/fragile.py", "0.4.33", bad, "--no-later", status=1)[
        "changes"
    ]
    assert (change["kind"], [each["env"] for each in change["workarounds"]]) == (kind, [CURE])
    assert change["cause"] == ("jax" if kind == "crash" else "jaxlib")


@pytest.mark.parametrize(
    ("cured", "is_offered"), [({"run_time": 0.028}, True), ({"run_time": 0.036}, False)]
)
def test_a_partial_cure_is_reported_with_its_share(
    scripted, offered, monkeypatch, cured, is_offered
):
    outcome = made_up_jax.outcome

    def partly(case, task, jax, jaxlib, settings):
        found = outcome(case, task, jax, jaxlib, {})
        return found | cured if settings == CURE and task in ("warm_call", "timings") else found

    monkeypatch.setattr(made_up_jax, "outcome", partly)
    (change,) = ask(scripted, "explain", *LOOP, "--no-later", status=1)["changes"]
    assert [round(each["recovered"], 2) for each in change["workarounds"]] == [0.31] * is_offered


def test_a_cure_that_does_more_harm_than_its_regression_is_not_offered(
    scripted, offered, monkeypatch
):
    outcome = made_up_jax.outcome

    def trading(case, task, jax, jaxlib, settings):
        found = outcome(case, task, jax, "0.4.31", {})
        factors = (
            {"run_time": 1.46}
            if settings == CURE
            else {"temp_bytes": 3.61}
            if jax == "0.4.33"
            else {}
        )
        return (
            {k: v * factors[k] if k in factors else v for k, v in found.items()}
            if task in made_up_jax._ANSWERS
            else found
        )

    monkeypatch.setattr(made_up_jax, "outcome", trading)
    (change,) = ask(scripted, "explain", *LOOP[:3], "--no-later", status=1)["changes"]
    assert (change["metric"], change["workarounds"]) == ("temp_bytes", [])
    assert "does more harm: it makes run_time 1.46 times as large" in change["hints"][0]


def test_a_cure_that_needs_memory_where_none_was_needed_has_no_infinite_price(
    scripted, offered, monkeypatch
):
    outcome = made_up_jax.outcome

    def with_buffers(case, task, jax, jaxlib, settings):
        found = outcome(case, task, jax, jaxlib, settings)
        if task in made_up_jax._ANSWERS and "temp_bytes" in found:
            return found | {"temp_bytes": 300_000 * (settings == CURE)}
        return found

    monkeypatch.setattr(made_up_jax, "outcome", with_buffers)
    words = (*LOOP[:3], "--metric", "run_time", "--no-later")
    (change,) = ask(scripted, "explain", *words, status=1)["changes"]
    assert change["workarounds"][0]["drawbacks"] == ["temp_bytes rise from 0"]


@pytest.mark.parametrize(("kernel", "is_named"), [("while.1", True), ("scatter.1", False)])
def test_a_precedent_shares_the_slow_operation(scripted, offered, monkeypatch, kernel, is_named):
    scripted.asv("run", "jax-v0.4.30..jax-v0.4.33", "-b", "slow_loop.track_run_time")
    scripted.run("jaxwatch", "explain", "--record")
    outcome = made_up_jax.outcome

    def elsewhere(case, task, *build):
        found = outcome(case, task, *build)
        return (
            found | {"stacks": [(["jit_f", kernel], found["total"])]}
            if task == "kernels"
            else found
        )

    monkeypatch.setattr(made_up_jax, "outcome", elsewhere)
    (change,) = ask(scripted, "explain", *LOOP, "--no-later", "--budget", "0", status=1)["changes"]
    assert any("The record has one" in hint for hint in change["hints"]) == is_named


def test_the_records_open_regressions_are_explained_once(scripted, offered):
    scripted.asv("run", "jax-v0.4.30..jax-v0.4.33", "-b", "slow_loop.track_run_time")
    assert "newly explained: 1" in scripted.run("jaxwatch", "explain", "--record")
    assert "newly explained: 0" in scripted.run("jaxwatch", "explain", "--record")
    scripted.asv("publish")
    site = "".join(path.read_text() for path in scripted.root.glob(".asv/html/**/data*.js"))
    assert CURE["XLA_FLAGS"] in site


def test_an_older_regression_gets_a_search_of_its_own_on_the_newest_release(scripted, offered):
    scripted.asv("run", "jax-v0.4.30..jax-v0.4.34", "-b", "slow_loop.track_run_time")
    assert "newly explained: 2" in scripted.run("jaxwatch", "explain", "--record")
    assert "newly explained: 0" in scripted.run("jaxwatch", "explain", "--record")
    (listed,) = json.loads(scripted.run("jaxwatch", "regressions", "--json"))["regressions"]
    found = [(each["env"], each["works_on"][0]) for each in listed["explanation"]["workarounds"]]
    assert listed["explanation"]["costs"] and found == [(CURE, "0.4.34"), (CURE, "0.4.33")]


@pytest.mark.parametrize("is_heeded", [True, False])
def test_a_flag_works_on_a_half_mended_release_only_if_it_has_an_effect(
    scripted, offered, monkeypatch, is_heeded
):
    outcome = made_up_jax.outcome

    def on_newest(case, task, jax, jaxlib, settings):
        is_ignored = Version(jax) >= Version("0.4.36") and not is_heeded
        return outcome(case, task, jax, jaxlib, {} if is_ignored else settings)

    monkeypatch.setattr(made_up_jax, "outcome", on_newest)
    scripted.asv("run", "jax-v0.4.30..jax-v0.4.33", "-b", "slow_loop.track_run_time")
    scripted.run("jaxwatch", "explain", "--record")
    (listed,) = json.loads(scripted.run("jaxwatch", "regressions", "--json"))["regressions"]
    (cure,) = listed["explanation"]["workarounds"]
    assert (len(cure["works_on"]), len(cure["fails_on"])) == (1 + is_heeded, 1 - is_heeded)


def test_changed_defaults_come_first_and_nothing_that_trades_accuracy():
    def offer(listing, options):
        lines = "".join(f"\t--{flag}\tbool\tWords.\n" for flag in listing.split())
        return Switches.printed(f"{options}\n", lines)

    same = "xla_cpu_other=true xla_gpu_other=true xla_dump_hlo=false"
    old = offer(f"{same} xla_cpu_enable_fast_math=true xla_cpu_z=false", '{"jax_quick": true}')
    new = offer(f"{same} xla_cpu_enable_fast_math=false xla_cpu_z=true", '{"jax_quick": false}')
    found = [value for _, value in candidates(old, new, is_before_xla=False)]
    assert found[:2] == ["--xla_cpu_z=false", "true"] and found[-1] == "--xla_cpu_other=false"
    assert not any(word in "".join(found) for word in ("fast_math", "gpu", "dump", "thunk"))
    assert candidates(old, new, is_before_xla=True) == [("JAX_QUICK", "true")]


def test_a_debugging_aid_that_became_the_default_is_switched_off_again():
    tracebacks = "jax_include_full_tracebacks_in_locations"
    old = Switches({"xla_cpu_profile": "false", "xla_cpu_dump": "false"}, {tracebacks: "false"})
    new = Switches({"xla_cpu_profile": "true", "xla_cpu_dump": "false"}, {tracebacks: "true"})
    assert candidates(old, new, is_before_xla=True) == [(tracebacks.upper(), "false")]
    found = [value for _, value in candidates(old, new, is_before_xla=False)]
    assert found[0] == "--xla_cpu_profile=false" and "--xla_cpu_dump=true" not in found


def test_a_warm_call_shrinks_no_further_than_plain_python_can_show(scripted, monkeypatch):
    def size_in(text):
        return int((re.findall(r"ones\((\d+)", text) or [0])[0])

    def by_size(case, task, jax, jaxlib, settings):
        step = 1e-7 if jaxlib == "0.4.33" else 1e-8
        return {
            "run_time": 1e-6 + size_in(case.text or Path(case.path).read_text()) * step,
            "arrays": [],
        }

    monkeypatch.setattr(made_up_jax, "outcome", by_size)
    monkeypatch.setattr(reasons, "_in_plain_python", lambda *_: "")  # This JAX has no Python.
    case = "import numpy as np\ndef build(): return abs, (np.ones(100000),)"
    (scripted.root / "long.py").write_text(case)
    ask(
        scripted,
        "shrink",
        "long.py",
        "0.4.31",
        "0.4.33",
        "--metric",
        "run_time",
        "-o",
        "s.py",
        status=1,
    )
    assert (
        1_111 < size_in((scripted.root / "s.py").read_text()) < 2_223
    )  # Each adds 90 ns to the rise.


def test_shrinking_keeps_the_slowdown_that_makes_up_the_rise(scripted, monkeypatch):
    def by_calls(case, task, jax, jaxlib, settings):
        text, is_bad = case.text or Path(case.path).read_text(), jaxlib == "0.4.33"
        costs = {"minor(x)": 0.06 if is_bad else 0.001, "major(x)": 2 if is_bad else 0.2}
        return {"run_time": 1e-5 + sum(v for k, v in costs.items() if k in text), "arrays": []}

    monkeypatch.setattr(made_up_jax, "outcome", by_calls)
    monkeypatch.setattr(reasons, "_in_plain_python", lambda *_: "")
    case = "def both(x): return minor(x), major(x)\ndef build(): return both, (1.0,)"
    (scripted.root / "two.py").write_text(case)
    ask(scripted, "shrink", "two.py", *LOOP[1:], "-o", "s.py", status=1)
    assert re.findall(r"m\w+or\(x\)", (scripted.root / "s.py").read_text()) == ["major(x)"]


def test_a_first_call_gets_the_profile_of_its_phase(scripted, offered):
    words = ("cases/slow_trace.py", "0.4.33", "0.4.34", "--budget", "0", "--no-later")
    changes = {c["metric"]: c for c in ask(scripted, "explain", *words, status=1)["changes"]}
    (cost,) = changes["trace_time"]["explanation"]
    assert cost["name"] == "trace in core.py" and cost["after"] - cost["before"] == pytest.approx(
        0.04
    )
    assert changes["first_call_time"]["explanation"] == [cost]
