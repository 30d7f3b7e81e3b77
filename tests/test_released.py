"""Holds today's jaxwatch to what released versions stored and answered. tests/released keeps that.

project/, runs.json and the sites   made by commit 3535ac1, with `jaxwatch init` and the made-up JAX
stored-by-03a45d4/                  every kind of file that commit 03a45d4 stored in that project
questions.json                      its exit statuses, JSON answers and reports of the gate

Later releases may add keys and entries, order lists otherwise, and change any wording.
Never write these fixtures anew.
"""

import gzip
import json
import re
import shlex
import shutil

import pytest
from browser import overview_data
from projects import RECORD, call
from scripted import RELEASED, script, scripted_project

from jaxwatch.project import Config, Project
from jaxwatch.store.results import Result

QUESTIONS, RUNS = (json.loads((RELEASED / f"{n}.json").read_bytes()) for n in ("questions", "runs"))
STORED = RELEASED / "stored-by-03a45d4"
_WORDING = ("summary", "notes", "error", "reason", "evidence", "cause_evidence", "caveat", "hints")
# By a part of their command: the keys whose released values were wrong, or rested on the made-up JAX.
_NO_LONGER = {
    "slow_trace.py 0.4.31 0.4.38": ("pin",),  # A rise of 40 ms earns none.
    "fragile.py 0.4.33 0.4.34": ("cause",),  # That crash is jax's, and was laid on jaxlib.
    "fragile.py 0.4.30 0.4.34": ("cause", "pin"),  # That pin led to another result.
    # It could not be profiled then, and any setting cured it.
    "explain": ("explanation", "accounts_for", "files", "workarounds", "tried"),
}
_OF_THE_MOMENT = ("started_at", "duration", "durations", "date")


def assert_keeps(new, old, place="", ignored=()):
    """All that was there still is, and is the same."""
    if isinstance(old, dict) and isinstance(new, dict):
        assert old.keys() <= new.keys(), place
        for key in old.keys() - ignored:
            assert_keeps(new[key], old[key], f"{place}.{key}", ignored)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_keeps(*pair, f"{place}[{index}]", ignored)
    else:
        assert new == (pytest.approx(old, nan_ok=True) if isinstance(old, float) else old), place


def keeps_facts(new, old, free=()):
    """Whether each key is still there, with the same value unless that is a wording."""
    if isinstance(old, dict) and isinstance(new, dict):
        facts = old.keys() - {*_WORDING, *free}
        return old.keys() <= new.keys() and all(
            keeps_facts(new[key], old[key], free) for key in facts
        )
    if isinstance(old, list) and isinstance(new, list) and old and isinstance(old[0], dict):
        return all(any(keeps_facts(each, entry, free) for each in new) for entry in old)
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def replay(project, entry):
    for name, text in entry.get("write", {}).items():
        (project.root / name).write_text(text)
    words, variables = shlex.split(entry["command"]), {}
    while "=" in words[0]:
        variables.update([words.pop(0).split("=")])
    done = call(words, project.root, project.env | variables)
    assert done.returncode == entry["status"], done
    if "json" in entry:
        root = json.dumps(str(project.root)).strip('"')
        answer = json.loads(done.stdout.replace(root, "PROJECT"))
        free = [
            key for part, keys in _NO_LONGER.items() if part in entry["command"] for key in keys
        ]
        assert keeps_facts(answer, entry["json"], free), (answer, entry["json"])
    if "report" in entry:
        report = json.loads((project.root / ".asv/gate/report.json").read_bytes())
        assert keeps_facts(report, entry["report"]), (report, entry["report"])


def published(project):
    project.asv("publish")
    site = project.root / ".asv/html"
    graphs = site.glob("graphs/**/*.*.json")
    return {
        "overview": overview_data(site),
        "graphs": {str(path.relative_to(site)): json.loads(path.read_text()) for path in graphs},
    }


def assert_tells_the_same(new, old):
    """The overview's data is private. It still has each stored value and each confirmed step."""
    for ours, theirs in zip(new, old, strict=True):
        assert_keeps(ours["columns"], theirs["columns"])
        # One that was only ever skipped has no value to show.
        kept = [i for i, r in enumerate(theirs["rows"]) if set(r["values"]) - {None, "skipped"}]
        for row, was in zip(ours["rows"], (theirs["rows"][i] for i in kept), strict=True):
            assert (row["name"], row["version"], row["age"]) == (
                was["name"],
                was["version"],
                was["age"],
            )
            stored = row["stored"].get(theirs["place"]["machine"], {})
            values = [stored.get(str(at), cell) for at, cell in enumerate(row["values"])]
            assert values == [
                v if v is None or isinstance(v, str) else pytest.approx(v, rel=1e-5)
                for v in was["values"]
            ]
        steps = {
            (kept[each["row"]], each["from"], each["to"]): (
                each["ratio"] > 1,
                each["cause"],
                _figures(each["blame"]),
            )
            for each in ours["changes"]
            if each["verdict"] != "unconfirmed"
        }
        confirmed = [
            each for each in theirs["changes"] if each["evidence"] in ("exact", "confirmed")
        ]
        for each in confirmed:
            told = (each["isWorse"], each["cause"], _figures(each.get("blame", "")))
            assert steps[each["row"], each["from"], each["to"]] == told
        assert confirmed


def _figures(evidence):
    """Its wording is free: the site now gives a metric by its title."""
    return re.findall(r"\d[\d.]*", evidence)


def released_site(name):
    return json.loads(gzip.decompress((RELEASED / f"{name}-site.json.gz").read_bytes()))


def rows(path):
    content = json.loads(path.read_bytes())
    columns = content["result_columns"]
    named = {
        name: dict(zip(columns, row, strict=False)) for name, row in content["results"].items()
    }
    return {**content, "results": named}


def released_scans(project):
    """The versions of a project without scans of its own follow those that jaxwatch ships."""
    shutil.copytree(RELEASED / "scan_impls", project.root / "scan_impls")
    return Project(project.root, Config.read(project.root / "asv.conf.json"))


@pytest.mark.parametrize("entry", QUESTIONS, ids=lambda entry: entry["command"])
def test_a_question_gets_the_released_answer(scripted, entry):
    replay(scripted, entry)


@pytest.mark.parametrize(
    "folder",
    [STORED / "results", pytest.param(RECORD.parent, marks=pytest.mark.slow)],
    ids=["fixture", "record"],
)
def test_each_stored_result_opens_whole(folder):
    paths = list(folder.glob("*/*-*.json"))
    assert len(paths) > 10
    for path in paths:
        assert_keeps(Result.read(path).content(), json.loads(path.read_bytes()), path.name)


def test_a_stored_project_gives_the_same_regressions_and_a_run_keeps_all_that_it_had(scripted):
    shutil.copytree(STORED / "results", scripted.root / "results")
    listed = json.loads((STORED / "regressions.json").read_bytes())
    replay(scripted, {"command": "jaxwatch regressions --all --json", "status": 0, "json": listed})
    before = {path: rows(path) for path in scripted.result_files()}
    assert any(content["jaxwatch"]["drift"] for content in before.values())
    scripted.asv("run", "0.4.30..0.4.36", "-m", "box", "-b", "slow_loop.track_temp_bytes")
    for path, content in before.items():
        assert_keeps(rows(path), content, path.name, ignored=["durations"])


@pytest.mark.slow
def test_the_same_runs_store_the_same_files(scripted):
    old, new = RELEASED / "project/results/box", scripted.root / "results/box"
    # So that fragile.py, which pins a library, goes on in its released version.
    new.parent.mkdir()
    listing = json.loads((old.parent / "benchmarks.json").read_bytes())
    (frozen,) = (e for path in old.glob("*-*.json") for e in rows(path)["jaxwatch"]["frozen"])
    listing[frozen["name"]]["version"] = frozen["version"]
    (new.parent / "benchmarks.json").write_text(json.dumps(listing))
    (scripted.root / "cases/shared.py").write_text("X = 1.0\n")
    for entry in RUNS:
        replay(scripted, entry)
    assert {path.name for path in new.iterdir()} == {
        "hardware.txt",
        *(p.name for p in old.iterdir()),
    }
    for path in old.glob("*-*.json"):
        content = rows(path)
        del content["jaxwatch"]["drift"]  # Nothing takes such readings any more.
        failures = content["jaxwatch"].pop("failures")  # Their wording is free.
        assert rows(new / path.name)["jaxwatch"]["failures"].keys() == failures.keys()
        if content["jaxwatch"]["frozen"]:  # A version that is made today counts its pin too.
            del content["results"][frozen["name"]]["version"]
        assert_keeps(rows(new / path.name), content, path.name, _OF_THE_MOMENT)
    ours, theirs = (
        {
            (line["before"], line["after"], line["finding"]["benchmark"]): line
            for line in map(json.loads, (each / "confirmations.jsonl").read_text().splitlines())
        }
        for each in (new, old)
    )
    # A chain of pairs now tells what it measured across several revisions.
    blamed = [key for key, line in theirs.items() if line["blame"]]
    assert len(blamed) == 9
    for key in blamed:
        if theirs[key]["finding"]["phase"] is None:  # It could not tell, and so had other evidence.
            del theirs[key]["finding"]["phase"], theirs[key]["blame"]["evidence"]
        assert_keeps(ours[key], theirs[key], ignored=["pairs"])


@pytest.mark.slow
def test_the_released_project_publishes_the_same_site_and_its_series_go_on(tmp_path, monkeypatch):
    script(monkeypatch)
    project = scripted_project(tmp_path, with_results=True)
    project.asv("run", "-k", "jax/main^!", "-m", "box", "-b", "just-discover")
    site, released = published(project), released_site("project")
    assert_tells_the_same(site["overview"], released["overview"])
    assert_keeps(site["graphs"], released["graphs"])

    old = json.loads((RELEASED / "project/results/benchmarks.json").read_bytes())
    benchmarks = released_scans(project).suite.benchmarks
    assert {name: each["version"] for name, each in benchmarks.items()} == {
        name: each["version"] for name, each in old.items() if name != "version"
    }
    before = {path: rows(path) for path in project.result_files()}
    output = project.asv("run", "0.4.30..0.4.33", "-m", "box", "-b", "cases.*track_temp_bytes")
    assert "A new series starts" not in output
    for path, content in before.items():
        remeasured = {n: r for n, r in content["results"].items() if "temp_bytes" not in n}
        del content["jaxwatch"]["unmeasured"]
        assert_keeps(rows(path), {**content, "results": remeasured}, ignored=["durations"])


def test_the_released_suite_has_the_versions_of_the_record(tmp_path):
    benchmarks = released_scans(scripted_project(tmp_path, whole_suite=True)).suite.benchmarks
    stored = {
        (name, row["version"])
        for path in RECORD.glob("*-*.json")
        for name, row in rows(path)["results"].items()
    }
    assert len(stored) > 120
    assert stored <= {(name, each["version"]) for name, each in benchmarks.items()}


@pytest.mark.slow
def test_the_record_publishes_the_same_values_and_steps(scripted):
    shutil.copytree(RECORD, scripted.root / "results" / RECORD.name)
    # Lines are only ever added, and these are the released ones.
    checks = scripted.root / "results" / RECORD.name / "confirmations.jsonl"
    checks.write_bytes(b"".join(checks.read_bytes().splitlines(keepends=True)[:1527]))
    shutil.copy(RELEASED / "project/results/benchmarks.json", scripted.root / "results")
    site, old = published(scripted), released_site("record")
    assert_tells_the_same(site["overview"], old["overview"])
    assert len(old["overview"][0]["changes"]) > 1200
    # Places on asv's x axis move with each new release in the manifest, and values do not.
    assert site["graphs"].keys() == old["graphs"].keys()
    for name, points in old["graphs"].items():
        assert_keeps([y for _, y in site["graphs"][name]], [y for _, y in points], name)
