"""How a script gets its answer in seconds from few runs, on made-up measurements."""

import itertools
import random
from collections import Counter
from types import SimpleNamespace

import made_up_jax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from projects import ask

from jaxwatch.analysis import few_runs, paired
from jaxwatch.analysis.seconds import Run, Seconds, undisturbed
from jaxwatch.investigate import runner
from jaxwatch.metrics import RUN_TIME, WALL_TIME
from jaxwatch.model import Comparison, Series
from jaxwatch.probe.case import Unsupported
from jaxwatch.report.short_answer import MOST_LINES

WORSE = ("regression", "jaxlib")
COMPARE = ("compare", "train.py", "0.4.31", "0.4.33")


class MadeUpScript:
    """It compiles `step` and `evaluate` and calls each. `old` and `new` say what that costs."""

    def __init__(self, project):
        self.project, self.tasks = project, Counter()
        usual = {"step": 0.001, "evaluate": 0.0001, "calls": 1000, "compile": 0.2, "python": 0.3}
        self.old, self.new = dict(usual), dict(usual)
        self.is_quiet, self.interrupt_at = True, None

    def compare(self, *more, status=1):
        self.tasks.clear()
        return ask(self.project, *COMPARE, *more, status=status)

    def outcome(self, case, task, jax, jaxlib, settings):
        side = self.new if Version(jaxlib) >= Version("0.4.33") else self.old
        self.tasks[task] += 1
        if (task, self.tasks[task]) == self.interrupt_at:
            raise KeyboardInterrupt
        names = ["step", "evaluate", *side.get("more", ())]
        calls = dict.fromkeys(names, 10) | {"step": side["calls"]}
        digest = str(self.tasks.total()) if side.get("is_unstable") else "same"
        runs = {f"run_time of {n}": side.get(n, side["evaluate"]) for n in names}
        if task == "own_runs":
            return runs
        if task == "replay":
            return {"run_time": side.get("replayed", side["step"])}
        if task == "traced_run":
            calls["step"] = side.get("traced_calls", calls["step"])
            each = {"shapes": "", "call": 0.001, "compile": 0.1, "talks_to_host": False}
            each |= {"can_be_replayed": True, "inputs": "same", "outputs": "same"}
            each |= {"digest": side.get("text", ""), "place": "train.py:7"}
            programs = {name: each | {"calls": calls[name]} for name in names}
            counts = {f"calls of {name}": count for name, count in calls.items()}
            return {"programs": programs, "lowering_digest": digest, "traced_seconds": 9, **counts}
        if task != "timed_run":
            return Unsupported(task)
        steps, compiling = (
            side["calls"] * side["step"],
            side["compile"],
        )
        return {
            "wall_time": steps + compiling + side["python"],
            "step_seconds": steps,
            "compile_time": compiling,
            "compile_time of step": compiling,
            "calls": calls,
            "was_quiet": self.is_quiet,
            "lowering_digest": digest,
        }


@pytest.fixture
def script(scripted, monkeypatch):
    made_up = MadeUpScript(scripted)
    monkeypatch.setattr(made_up_jax, "outcome", made_up.outcome)
    monkeypatch.setattr("jaxwatch.investigate.journal.KEPT_SECONDS", 3600)
    (scripted.root / "train.py").write_text("class Model:\n    def build(self): ...\n")
    return made_up


def changes(answer):
    return {(c["program"], c["metric"]): (c["kind"], c["cause"]) for c in answer["changes"]}


def test_a_threefold_program_is_named_and_blamed_from_two_runs_a_side(script):
    script.new["step"] = 0.003
    answer = script.compare()
    assert changes(answer) == {(None, "wall_time"): WORSE, ("step", "run_time"): WORSE}
    assert (script.tasks["traced_run"], script.tasks["timed_run"]) == (2, 2)
    assert answer["changes"][0]["place"] == "train.py:7"
    assert answer["seconds"] == {
        "once": pytest.approx([0.5, 0.5], abs=0.01),
        "repeated": pytest.approx([1, 3], abs=0.01),
        "break_even": None,
        "direction": "slower",
        "program": "step",
        "calls": [1000, 1000],
        "accounted": pytest.approx(2),
        "sampled": False,
    }


def test_a_long_script_is_timed_once_where_its_programs_account_for_it(script):
    script.old["calls"] = script.new["calls"] = 20_000
    assert script.compare(status=0)["verdict"] == "same" and script.tasks["timed_run"] == 2
    script.new["step"] = 0.003
    assert (None, "wall_time") in changes(script.compare()) and script.tasks["timed_run"] == 2


def test_a_small_difference_in_few_runs_gets_no_direction(script):
    script.new["python"] = 0.4
    assert script.compare("--report", "report.md", status=0)["seconds"]["direction"] is None
    report = (script.project.root / "report.md").read_text()
    assert "After 2 runs a side, that difference may be noise." in report


@pytest.mark.parametrize(("python", "direction"), [(20, "faster"), (21.9, None), (23, None)])
def test_a_confirmed_program_gives_the_direction_unless_the_rest_cancels_it(
    script, python, direction
):
    script.old["python"], script.new["python"] = 20, python
    script.old["step"] = 0.003
    answer = script.compare(status=0)
    assert list(changes(answer)) == [("step", "run_time")]
    assert answer["seconds"]["direction"] == direction


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 8, 24])
def test_noise_seldom_gets_a_direction_and_enough_runs_show_a_real_one(count):
    noise = random.Random(count)

    def directions(ratio):
        for _ in range(200):
            runs = [Run(noise.lognormvariate(0, 0.05) * r, 0, 0) for r in (1, ratio) * count]
            yield Seconds("train", list(itertools.batched(runs, 2))).direction

    assert list(directions(1)).count(None) >= 180
    assert set(directions(3)) == {"slower" if count >= 3 else None}


@pytest.mark.parametrize(("slower", "verdict"), [(1.24, "unchanged"), (1.30, "regression")])
def test_no_runs_are_spent_on_the_side_of_the_threshold_that_a_known_change_is_on(slower, verdict):
    pairs, threshold = ((1.0, 1.22), (1.0, slower)), WALL_TIME.threshold(same_jaxlib=False)
    series = Series("train", "train", WALL_TIME, "seconds")
    whole = Comparison(
        series, None, None, "unconfirmed", samples=pairs, **vars(paired.estimate(pairs))
    )
    step = Series("train step", "train", RUN_TIME, "seconds", program="step", calls=100)
    found = [Comparison(step, None, None, "regression", 0.001, 0.0035, 3.5)]
    assert few_runs.judge(whole, threshold, True, found) == verdict
    assert few_runs.judge(whole, threshold, False, found) is None
    assert few_runs.judge(whole, threshold, True, []) is None


@pytest.mark.parametrize(
    ("wholes", "expected"),
    [
        ([(3.5, 3.6), (4.4, 6.0), (5.0, 5.7), (3.6, 5.9)], (3.5, 3.6)),
        ([(3.5, 3.6), (3.9, 3.4), (3.7, 4.0)], (3.7, 3.6)),
        ([(3.0, 5.0), (5.0, 3.0)], (4.0, 4.0)),
    ],
)
def test_a_burst_of_noise_does_not_move_the_seconds(wholes, expected):
    pairs = [(Run(old, 0, 0), Run(new, 0, 0)) for old, new in wholes]
    assert Seconds("train", undisturbed(pairs)).whole == expected


def test_growth_from_nothing_is_told_without_a_ratio(script):
    script.new["is_unstable"] = True
    assert "unstable_lowering 0 -> 1. " in script.compare()["summary"]


def test_a_slow_start_and_fast_steps_have_their_break_even(script):
    script.new |= {"compile": 3.2, "step": 0.0005}
    answer = script.compare()
    assert answer["verdict"] == "mixed"
    assert answer["seconds"]["break_even"] == pytest.approx(6000, rel=0.01)
    assert "start-up costs 3 s more, and the steps are 2 times faster" in answer["summary"]
    assert "0.4.33 is faster from about 6,000 calls of step on" in answer["summary"]


@pytest.mark.parametrize(("is_quiet", "pairs"), [(True, 3), (False, 16)])
def test_what_no_program_accounts_for_takes_more_runs_on_a_busy_machine(script, is_quiet, pairs):
    script.new["python"], script.is_quiet = 1.0, is_quiet
    answer = script.compare("--env-b", "B=1")
    assert list(changes(answer)) == [(None, "wall_time")]
    assert script.tasks["timed_run"] == 2 * pairs and answer["seconds"]["accounted"] == 0


def test_a_program_that_explains_little_gives_the_whole_run_no_cause(script):
    script.new |= {"step": 0.003, "python": 100}
    answer = script.compare()
    assert changes(answer)[None, "wall_time"] == ("regression", "unknown")
    assert "To settle it" in next(c["evidence"] for c in answer["changes"] if not c["program"])


def test_the_time_of_watching_a_script_does_not_make_it_a_long_one(script, monkeypatch):
    clock = itertools.count(step=10)  # Each process takes that long, and the script 1.5 s of it.
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=clock.__next__))
    script.new["python"] = 2.3
    (change,) = script.compare()["changes"]
    assert (change["metric"], change["cause"]) == ("wall_time", "jaxlib")


def test_a_cause_that_takes_many_whole_runs_is_left_to_explain(script):
    script.old["python"], script.new["python"] = 3.0, 8.0
    (change,) = script.compare()["changes"]
    assert change["cause"] == "unknown" and "runs too long" in change["evidence"]
    assert script.tasks["timed_run"] == 2 * 3  # Those of the verdict.
    explained = ask(script.project, "explain", *COMPARE[1:], "--no-later", status=1)
    assert [each["cause"] for each in explained["changes"]] == ["jaxlib"]


def test_a_replay_that_shows_nothing_names_no_layer(script, monkeypatch):
    monkeypatch.setattr(
        "jaxwatch.investigate.causes.experiments.Experiments._installed", lambda *_: None
    )
    script.new |= {"step": 0.003, "replayed": 0.001, "text": "other"}
    assert changes(script.compare())["step", "run_time"] == ("regression", "unknown")


def test_more_calls_are_a_finding_and_a_loop_on_the_clock_is_none(script):
    script.new["calls"] = 10_000
    lead = script.compare("--env-b", "B=1")["changes"][0]
    assert (lead["program"], lead["metric"], lead["values"]) == ("step", "calls", [1000, 10_000])

    script.new |= {"step": 0.0001, "traced_calls": 7000}
    answer = script.compare(status=2)
    assert list(changes(answer)) == [("step", "run_time")]
    assert answer["not_compared"][0]["what"] == "train wall_time"


def test_programs_that_cannot_be_matched_are_listed(script):
    script.new["more"] = ["evaluate #2"]
    answer = script.compare(status=0)
    assert "evaluate" not in {each["program"] for each in answer["metrics"]}
    assert {"evaluate of train", "the result of evaluate"} <= {
        each["what"] for each in answer["not_compared"]
    }


def test_a_text_that_varies_on_one_side_only_is_a_regression(script):
    script.new["is_unstable"] = True
    assert changes(script.compare())[None, "unstable_lowering"] == WORSE


@pytest.mark.parametrize(("spread", "bursts"), [(0.03, 0.02), (0.07, 0.05), (0.15, 0.05)])
def test_few_runs_seldom_confirm_noise_and_mostly_a_real_change(spread, bursts):
    chance, series = random.Random(0), Series("train", "train", WALL_TIME, "seconds")
    threshold = WALL_TIME.threshold(same_jaxlib=True)

    def confirmed(ratio):
        def noisy(seconds):
            return seconds * chance.lognormvariate(0, spread) * (1 + (chance.random() < bursts))

        pairs = tuple((noisy(2.0), noisy(2.0 * ratio)) for _ in range(3))
        found = paired.estimate(pairs)
        so_far = Comparison(series, None, None, "unconfirmed", samples=pairs, **vars(found))
        return few_runs.judge(so_far, threshold, True, []) in ("regression", "improvement")

    assert sum(confirmed(1) for _ in range(2000)) <= 4
    assert sum(confirmed(3) for _ in range(200)) >= 100


def test_the_answer_is_short_however_much_changed(script):
    names = [f"layer_{number}" for number in range(18)]
    script.old["more"] = script.new["more"] = names
    script.new |= dict.fromkeys(names, 0.5) | {"step": 0.0002}
    text = script.project.run("jaxwatch", *COMPARE, status=1)
    lines = text.partition("·")[0].splitlines()
    assert len(lines) <= MOST_LINES and lines[-1].startswith("Mixed from 0.4.31 to 0.4.33")
    assert "Better: run_time of step at train.py:7, 1 ms -> 200 µs" in text
    assert "jaxwatch explain train.py 0.4.31 0.4.33" in lines[-2]
    assert "layer_17" in script.project.run("jaxwatch", *COMPARE, "--all", status=1)


def test_an_interrupted_command_says_what_it_knows_and_goes_on_from_there(script):
    script.new["step"], script.interrupt_at = 0.0015, ("timed_run", 3)
    answer = script.compare(status=130)
    assert list(changes(answer)) == [("step", "run_time")]
    assert answer["not_compared"][0]["why"].startswith("the command was interrupted")

    script.interrupt_at = None
    assert changes(script.compare()) == {(None, "wall_time"): WORSE, ("step", "run_time"): WORSE}
    assert [script.tasks[task] for task in ("traced_run", "own_runs", "timed_run")] == [0, 0, 2]
    script.compare()  # It had finished, so it is asked for another opinion.
    assert script.tasks["traced_run"] == 2


@pytest.mark.parametrize(("edit", "runs"), [(None, 0), ("train.py", 2), ("data.csv", 2)])
def test_bisect_begins_with_what_compare_measured_unless_a_file_has_changed(script, edit, runs):
    script.new["step"] = 0.003
    script.compare("--report", "report.md")
    if edit:
        (script.project.root / edit).write_text("1, 2\n")
    script.tasks.clear()
    ask(script.project, "bisect", *COMPARE[1:], "--no-later", "--no-upstream", status=1)
    assert script.tasks["traced_run"] == runs


_SECONDS = st.floats(0.01, 1000)


@given(_SECONDS, _SECONDS, _SECONDS, _SECONDS, st.integers(1, 10**6))
def test_at_the_break_even_both_sides_cost_the_same(once, other_once, steps, other_steps, calls):
    old, new = Run(once, steps, calls), Run(other_once, other_steps, calls)
    if (count := Seconds("train", [(old, new)]).break_even) is not None:
        assert count > 0
        assert once + count * old.each_call == pytest.approx(other_once + count * new.each_call)
    else:
        is_trade = (once - other_once) * (steps - other_steps) < 0
        ratios = [max(a, b) / min(a, b) for a, b in ((once, other_once), (steps, other_steps))]
        assert not (is_trade and min(ratios) > 1.21 and abs(once - other_once) > 0.11)
