"""An error never looks like a regression, and never costs a stored value."""

import contextlib
import json
import threading

import made_up_jax
import pytest
import yaml
from projects import ROOT, call, column, replace_in

from jaxwatch.files import cache_in_use
from jaxwatch.probe.outcome import ProbeFailure
from jaxwatch.project import Config, Project

SIZE = "cases.slow_loop.track_hlo_chars"


@pytest.mark.parametrize(
    ("old", "new"),
    [('"version": 1,', '"version": 1'), ('"repo"', '"rep"'), ('"plugins"', '"plugin"')],
)
def test_a_faulty_configuration_is_named_and_exits_2_where_1_is_a_regression(scripted, old, new):
    replace_in(scripted.root / "asv.conf.json", old, new)
    for command, status in ((("continuous", "main", "HEAD"), 2), (("run",), 1), (("publish",), 1)):
        output = scripted.asv(*command, status=status)
        assert "asv.conf.json" in output and "Traceback" not in output


@pytest.mark.parametrize("command", ["jaxwatch compare cases/slow_loop.py", "asv continuous"])
def test_a_fault_of_jaxwatch_exits_2(scripted, monkeypatch, command):
    monkeypatch.setattr(made_up_jax, "outcome", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in scripted.run(*command.split(), "0.4.31", "0.4.33", status=2)


def test_a_failure_replaces_no_value_and_is_tried_again_when_its_cause_may_be_gone(
    scripted, monkeypatch
):
    def stored():
        return {jax: column(file, SIZE) for jax, file in scripted.results_by_jax().items()}

    scripted.asv("run", "0.4.33^!", "-b", SIZE)
    with monkeypatch.context() as failing:
        failing.setattr(made_up_jax, "outcome", lambda *_: ProbeFailure("out_of_memory", "planted"))
        scripted.asv("run", "0.4.33~1..0.4.34", "-b", SIZE, status=2)
    scripted.asv("run", "-k", "0.4.34^!", "-b", SIZE)
    assert stored() == {"0.4.33": [2000], "0.4.34": None}
    scripted.asv("run", "-k", "0.4.34^!", "-b", SIZE, JAXWATCH_MEMORY_LIMIT="1GB")
    assert stored() == {"0.4.33": [2000], "0.4.34": [2000]}


def test_a_metric_that_cannot_be_measured_is_named(scripted, monkeypatch):
    monkeypatch.setitem(made_up_jax._ANSWERS, "peak_memory", ())
    args = ("compare", "cases/slow_loop.py", "0.4.30", "0.4.31", "--json")
    answer = json.loads(call(["jaxwatch", *args], scripted.root, scripted.env).stdout)
    assert answer["not_compared"] == [
        {"what": "slow_loop peak_rss_bytes", "why": "neither side gives it"}
    ]


def test_clean_refuses_during_a_run(scripted, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", cache := str(tmp_path / "cache"))
    (tmp_path / "cache/environments").mkdir(parents=True)
    with Project(scripted.root, Config.read(scripted.root / "asv.conf.json")).measuring_alone():
        output = scripted.run("jaxwatch", "clean", status=2, JAXWATCH_CACHE_DIR=cache)
    assert "A run is using" in output and (tmp_path / "cache/environments").exists()
    with cache_in_use(alone=True):  # The run has let go.
        pass


def test_folders_outside_a_project_do_not_wait_for_each_other(tmp_path):
    def enter():
        with Project(tmp_path, config, is_shared=True).measuring_alone():
            both_inside.wait(timeout=10)

    config, both_inside = Config.read(ROOT / "asv.conf.json"), threading.Barrier(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxwatch.project.no_orphans", contextlib.nullcontext)
        (other := threading.Thread(target=enter)).start()
        enter()
        other.join()
    assert not both_inside.broken


def test_releases_are_listed_anywhere(scripted, tmp_path):
    done = call(["jaxwatch", "releases"], tmp_path, scripted.env)
    assert done.returncode == 0 and "0.4.18" in done.stdout


def test_track_ends_its_measuring_in_time_to_keep_the_results():
    jobs = yaml.safe_load((ROOT / ".github/workflows/track.yml").read_text())["jobs"].values()
    ((job, step),) = (
        (j, s) for j in jobs for s in j["steps"] if "jaxwatch track" in s.get("run", "")
    )
    assert step["timeout-minutes"] < job["timeout-minutes"]
