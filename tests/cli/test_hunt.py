"""`jaxwatch hunt` from end to end, on a made-up JAX with planted regressions."""

import ast
import itertools
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import made_up_jax
import pytest
from packaging.version import Version
from projects import ROOT, call
from scripted import add_noise
from users import User

from jaxwatch.investigate.advice.switches import Switches
from jaxwatch.investigate.hunting import grouping, hunt
from jaxwatch.investigate.hunting.generator.drawing import draw
from jaxwatch.investigate.hunting.generator.source import source_of
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.store.folder import Store

PRODUCT, FUNCTION = "x @ w", "jnp.tanh(x)"


def planted(text, jaxlib, settings):
    """A float32 product is slow from 0.4.33 on, unless it is cured, and tanh's compiling later."""
    is_cured = settings.get("XLA_FLAGS") == made_up_jax.CURE["XLA_FLAGS"]
    is_slow = PRODUCT in text and "float32" in text and jaxlib >= Version("0.4.33") and not is_cured
    return {
        "run_time": 0.008 if is_slow else 0.001,
        "compile_time": 0.5 if FUNCTION in text and jaxlib >= Version("0.4.35") else 0.05,
        "temp_bytes": 1000,
    }


@pytest.fixture
def world(scripted, monkeypatch, tmp_path):
    """`costs` says what each program gives, and `screened` collects the texts."""
    plain = made_up_jax.outcome
    state = SimpleNamespace(costs=planted, screened=[], project=scripted)

    def outcome(case, task, jax, jaxlib, settings):
        if task != "screen":
            found = plain(case, task, jax, jaxlib, settings)
            own = state.costs(Path(case.path).read_text(), Version(jaxlib), settings)
            if isinstance(own, ProbeFailure) or not isinstance(found, dict):
                return own if isinstance(own, ProbeFailure) else found
            return {name: own.get(name, value) for name, value in found.items()}
        state.screened += case.texts
        rest = {"result": [1.0], "epsilon": 1e-7, "primitives": ["dot_general"]}
        costs = (state.costs(text, Version(jaxlib), settings) for text in case.texts)
        return {"looks": [rest | c if isinstance(c, dict) else {"failure": str(c)} for c in costs]}

    def ask(*words, status):
        done = call(["jaxwatch", "hunt", *words, "--json"], scripted.root, scripted.env)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    monkeypatch.setattr(made_up_jax, "outcome", outcome)
    monkeypatch.setattr(Switches, "of", lambda _: Switches({"xla_cpu_new_runtime": "true"}, {}))
    monkeypatch.setattr("jaxwatch.investigate.hunting.logbook.cache_dir", lambda: tmp_path)
    shutil.copy(ROOT / "benchmarks/found.py", scripted.root / "benchmarks")
    state.ask = ask
    return state


def test_many_slow_programs_become_two_families_that_join_the_record(world):
    words = ("0.4.31", "0.4.35", "--programs", "160")
    answer = world.ask(*words, status=1)
    compiling, running = answer["changes"]
    assert (running["metric"], running["first_bad"], running["ratio"]) == (
        "run_time",
        "0.4.33",
        pytest.approx(8),
    )
    assert running["workarounds"][0]["env"] == made_up_jax.CURE and running["cause"] == "jaxlib"
    assert running["sentence"].startswith("Since 0.4.33, `x @ w` on float32[")
    assert "it spares float64" in running["sentence"] and running["programs"] > 3
    assert {each["dtype"] for each in running["hits"]} == {"float32"}
    assert (compiling["metric"], compiling["first_bad"]) == ("compile_time", "0.4.35")
    assert running["operations"] == ["dot_general"] and answer["finished"]
    script = Path(running["reproducer"]).read_text()
    assert PRODUCT in script and "__main__" in script and "lax" not in script
    assert ast.get_docstring(ast.parse(script)).split() == running["sentence"].split()

    # The shares count the blind draws alone, although many neighbours were slow too.
    drawn = (source_of(draw(0, number)) for number in range(160))
    slow = sum(PRODUCT in text and "float32" in text for text in drawn)
    assert answer["shares"]["run_time"]["worse"]["value"] == slow / 160 and answer["neighbours"]

    # The same command measures nothing again, and adds nothing.
    world.screened.clear()
    assert world.ask(*words, status=1)["changes"] == answer["changes"] and not world.screened
    root = world.project.root
    (line,) = Store(root / "results", root).hunts("box")
    assert (line.base, line.head, line.programs, len(line.families)) == ("0.4.31", "0.4.35", 160, 2)
    assert (root / "results/box/hunts.jsonl").read_text().count("\n") == 1

    # Another seed finds the same families through other programs, and the tier has each once.
    assert len(world.ask(*words, "--seed", "1", status=1)["changes"]) == 2
    cases = sorted(path.stem for path in root.glob("benchmarks/found_cases/*.py"))
    assert cases == sorted(each["case"] for each in answer["changes"])


@pytest.mark.long
def test_asv_tracks_a_found_case_with_its_operations(world):
    compiling, running = world.ask("0.4.31", "0.4.35", "--programs", "160", status=1)["changes"]
    root = world.project.root
    world.project.asv(
        "run", "jax-v0.4.30..jax-v0.4.33", "-b", "found.*run_time", JAXWATCH_TIER="programs,found"
    )
    listed = json.loads((root / "results/benchmarks.json").read_text())
    assert listed[f"found.{running['case']}.track_run_time"]["operations"] == ["dot_general"]
    assert f"found.{compiling['case']}.track_compile_time" in listed
    regressions = call(["jaxwatch", "regressions", "--json"], root, world.project.env)
    (tracked,) = json.loads(regressions.stdout)["regressions"]
    assert tracked["benchmark"] == f"found.{running['case']}.track_run_time"


def test_what_only_screening_sees_is_no_finding(world, monkeypatch):
    honest = made_up_jax.outcome

    def misleading(case, task, jax, jaxlib, settings):
        found = honest(case, task, jax, jaxlib, settings)
        for text, look in zip(getattr(case, "texts", ()), found.get("looks", ()), strict=True):
            look["run_time"] *= 50 if FUNCTION in text and settings else 1
        return found

    monkeypatch.setattr(made_up_jax, "outcome", misleading)
    add_noise(monkeypatch, seed=0)
    answer = world.ask("0.4.31", "0.4.31", "--programs", "80", "--env-b", "XLA_FLAGS=--a", status=0)
    assert (answer["verdict"], answer["changes"]) == ("same", []) and answer["cleared"]
    assert not list(world.project.root.glob("results/*/hunts.jsonl"))


def test_a_crash_is_a_family_and_a_faster_jax_is_not_the_same(world):
    def crashing(text, jaxlib, settings):
        if FUNCTION in text and jaxlib >= Version("0.4.31"):
            return ProbeFailure("crash", "the process was killed by SIGSEGV")
        return planted(text, jaxlib, settings)

    assert world.ask("0.4.33", "0.4.31", "--programs", "80", status=0)["verdict"] == "better"
    world.costs = crashing
    printed = world.project.run(
        "jaxwatch", "hunt", "0.4.30", "0.4.31", "--programs", "80", status=1
    )
    assert "1. Since 0.4.31, `jnp.tanh(x)` on " in printed and "SIGSEGV" in printed
    assert "Worse from 0.4.30 to 0.4.31: 1 family of regressions among " in printed


def test_a_short_budget_gives_no_false_comfort_and_the_same_command_goes_on(world, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(step=100).__next__)
    for module in (hunt, grouping):
        monkeypatch.setattr(module, "time", clock)
    words = ("0.4.31", "0.4.33", "--programs", "120", "--budget")
    first = world.ask(*words, "1", status=2)
    assert (first["verdict"], first["programs"], first["finished"]) == ("unknown", 40, False)
    assert first["unsettled"] and "budget" in first["not_compared"][0]["why"]
    assert world.ask(*words, "1", status=2)["programs"] == 80
    last = world.ask(*words, "1e6", status=1)
    assert (last["programs"], last["finished"], len(last["changes"])) == (120, True, 1)


def test_stored_families_become_cases_and_their_texts_stay_text(world):
    root = world.project.root
    (change,) = world.ask("0.4.31", "0.4.33", "--programs", "80", status=1)["changes"]
    file = root / "results/box/hunts.jsonl"
    line = json.loads(file.read_text())
    sentence, (family,) = 'It says """ and \\ too.', line["families"]
    unknown = family | {"recipe": family["recipe"] | {"operations": ["from_a_later_jaxwatch"]}}
    line |= {"head": "0.12.2", "families": [family | {"sentence": sentence}, unknown]}
    file.write_text(json.dumps(line) + "\r\n{cut off")
    shutil.rmtree(root / "benchmarks/found_cases")
    assert "has been hunted in already" in world.project.run("jaxwatch", "hunt-new")
    (case,) = root.glob("benchmarks/found_cases/*.py")
    assert case.stem == change["case"]
    assert ast.get_docstring(ast.parse(case.read_text())).strip() == sentence


def test_bad_input_is_refused_before_any_work(world):
    assert "Name a folder" in world.ask("0.4.31", "0.4.33", "-o", "no/such", status=2)["error"]
    assert "NAME=VALUE" in world.ask("0.4.31", "0.4.33", "--env", "flag", status=2)["error"]
    assert "cannot name" in world.ask("0.4.31", "0.4.33", "-m", "a/b", status=2)["error"]
    assert not world.screened


@pytest.mark.long
def test_a_release_against_itself_has_no_finding(tmp_path):
    words = ("hunt", "0.12.2", "0.12.2", "--programs", "12", "--no-resume")
    answer = User(tmp_path).ask(*words, status=(0, 2))
    assert (answer["programs"], answer["changes"]) == (12, []) and "add" in answer["primitives"]
