"""Workarounds, later fixes and pins, on the made-up JAX."""

import re
from pathlib import Path

import made_up_jax
import pytest
from projects import ask

from jaxwatch.cli import reasons
from jaxwatch.investigate.switches import Offer, candidates

CURE = {"XLA_FLAGS": "--xla_cpu_new_runtime=false"}
LOOP = ("cases/slow_loop.py", "0.4.31", "0.4.33", "--metric", "run_time")


@pytest.fixture
def offered(monkeypatch):
    """Two flags, of which the made-up JAX heeds one."""
    flags = {"xla_cpu_idle": "true", "xla_cpu_new_runtime": "true"}
    monkeypatch.setattr(Offer, "of", lambda _: Offer(flags, {}))
    outcome = made_up_jax.outcome

    def with_one_flag(case, task, jax, jaxlib, settings):
        return outcome(case, task, jax, jaxlib, settings if dict(settings) == CURE else {})

    monkeypatch.setattr(made_up_jax, "outcome", with_one_flag)
    return flags


def test_the_flag_the_fix_and_the_pin_are_found(scripted, offered):
    (change,) = ask(scripted, "explain", *LOOP, status=1)["changes"]
    (workaround,) = change["workarounds"]
    assert (workaround["env"], workaround["ratio"]) == (CURE, pytest.approx(1 / 40))
    assert (change["fixed_in"], change["pin"]) == ("0.4.36", "jax!=0.4.33,!=0.4.34,!=0.4.35")
    assert "On 0.4.36 it is still 1.5 times that of 0.4.31." in change["hints"]
    assert change["explanation"] == [] and "cannot be profiled" in change["caveat"]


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


def test_bisect_pins_below_what_is_still_open_and_names_the_next_command(scripted):
    words = ("cases/slow_trace.py", "0.4.31", "0.4.35", "--metric", "trace_time", "--no-upstream")
    output = " ".join(scripted.run("jaxwatch", "bisect", *words, status=1).split())
    assert "Pin: jax<=0.4.33" in output and "Fixed in" not in output
    assert "jaxwatch explain cases/slow_trace.py 0.4.33 0.4.34" in output


def test_the_records_open_regressions_are_explained_once(scripted, offered):
    scripted.asv("run", "jax-v0.4.30..jax-v0.4.33", "-b", "slow_loop.track_run_time")
    assert "newly explained: 1" in scripted.run("jaxwatch", "explain", "--record")
    assert "newly explained: 0" in scripted.run("jaxwatch", "explain", "--record")
    scripted.asv("publish")
    site = "".join(path.read_text() for path in scripted.root.glob(".asv/html/**/data*.js"))
    assert CURE["XLA_FLAGS"] in site


def test_changed_defaults_come_first_and_nothing_that_trades_accuracy():
    def offer(listing, options):
        lines = "".join(f"\t--{flag}\tbool\tWords.\n" for flag in listing.split())
        return Offer.printed(f"{options}\n", lines)

    same = "xla_cpu_other=true xla_gpu_other=true xla_dump_hlo=false"
    old = offer(f"{same} xla_cpu_enable_fast_math=true xla_cpu_z=false", '{"jax_quick": true}')
    new = offer(f"{same} xla_cpu_enable_fast_math=false xla_cpu_z=true", '{"jax_quick": false}')
    found = [value for _, value in candidates(old, new, is_before_xla=False)]
    assert found[:2] == ["--xla_cpu_z=false", "true"] and found[-1] == "--xla_cpu_other=false"
    assert not any(word in "".join(found) for word in ("fast_math", "gpu", "dump", "thunk"))
    assert candidates(old, new, is_before_xla=True) == [("JAX_QUICK", "true")]


def test_a_debugging_aid_that_became_the_default_is_switched_off_again():
    tracebacks = "jax_include_full_tracebacks_in_locations"
    old = Offer({"xla_cpu_profile": "false", "xla_cpu_dump": "false"}, {tracebacks: "false"})
    new = Offer({"xla_cpu_profile": "true", "xla_cpu_dump": "false"}, {tracebacks: "true"})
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


def test_a_first_call_says_why_its_phase_has_no_profile(scripted, offered):
    words = ("cases/slow_trace.py", "0.4.33", "0.4.34", "--budget", "0", "--no-later")
    changes = {c["metric"]: c for c in ask(scripted, "explain", *words, status=1)["changes"]}
    reason = changes["trace_time"]["caveat"]
    assert "cannot be profiled" in reason
    assert changes["first_call_time"]["caveat"] == f"Most of it is trace_time. {reason}"
