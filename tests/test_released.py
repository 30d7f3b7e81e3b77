"""Holds today's jaxwatch to what commit 3535ac1 stored and printed, which tests/released keeps.

That commit made the project with `jaxwatch init`, and ran each command on the made-up JAX. Later
releases may add keys to any JSON. Never write these fixtures anew.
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

QUESTIONS, RUNS = (json.loads((RELEASED / f"{n}.json").read_bytes()) for n in ("questions", "runs"))
_ADDED = re.compile(r"\. Not compared: [\w ,]+")  # To the gate's headline.
_SYSTEM = re.compile(r"\w+ \w+, Python 3\.12")
_LATER_METRICS = ("import_time", "recompilations", "memory_growth", "unstable_lowering")
_LATER_NOTES = ("No nightly was looked for.", "JAX's own commits ran on the released jaxlib")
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


def without_later_entries(answer):
    """Lists may have gained entries, for metrics and remarks that did not exist."""
    for key in answer.keys() & {"metrics", "curves"}:
        answer[key] = [each for each in answer[key] if each["metric"] not in _LATER_METRICS]
    if "notes" in answer:
        answer["notes"] = [note for note in answer["notes"] if not note.startswith(_LATER_NOTES)]
    return answer


def words_of(line):
    """A table's columns may have another width."""
    return line.strip(" ·─").split()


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
        answer = json.loads(
            done.stdout.replace(root, "PROJECT").replace(", a script or a notebook", "")
        )
        assert_keeps(without_later_entries(answer), entry["json"])
    else:
        printed = map(words_of, _ADDED.sub("", done.stdout + done.stderr).splitlines())
        missing = [line for line in entry["lines"] if words_of(line) not in printed]
        assert missing == [], done.stdout
    for name, old in entry.get("files", {}).items():
        text = (project.root / name).read_text()
        if name.endswith(".json"):
            assert_keeps(json.loads(text), old)
        else:
            # A text for people may have gained lines, and still has the old ones in their order.
            lines = iter(_SYSTEM.sub("", _ADDED.sub("", text)).splitlines())
            assert [line for line in old if _SYSTEM.sub("", line) not in lines] == []


def published(project):
    project.asv("publish")
    site = project.root / ".asv/html"
    lists = [json.loads(path.read_text()) for path in site.glob("graphs/**/summary.json")]
    graphs = site.glob("graphs/**/*.*.json")
    return in_order(
        {
            "overview": overview_data(site),
            "regressions": project.site_json("regressions.json"),
            "lists": sorted(lists, key=json.dumps),
            "graphs": {
                str(path.relative_to(site)): json.loads(path.read_text()) for path in graphs
            },
        }
    )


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
                each["blame"],
            )
            for each in ours["changes"]
            if each["verdict"] != "unconfirmed"
        }
        confirmed = [
            each for each in theirs["changes"] if each["evidence"] in ("exact", "confirmed")
        ]
        for each in confirmed:
            told = (each["isWorse"], each["cause"], each.get("blame", ""))
            assert steps[each["row"], each["from"], each["to"]] == told
        assert confirmed


def last_values(site):
    rows = (row for rows in site["lists"] for row in rows if row["last_value"] is not None)
    return sorted((row["pretty_name"], row["last_rev"], row["last_value"]) for row in rows)


def assert_lists_only_released_regressions(new, old):
    """asv's page had the fixed ones too, which the overview keeps. Slow creep is found anew."""
    ours, theirs = ({row[0] for row in each["regressions"]["regressions"]} for each in (new, old))
    creeping = {
        timeline["rows"][change["row"]]["name"]
        for timeline in new["overview"]
        for change in timeline["changes"]
        if change["shape"] == "creep"
    }
    assert ours and ours - creeping <= theirs


def released_site(name):
    return in_order(json.loads(gzip.decompress((RELEASED / f"{name}-site.json.gz").read_bytes())))


def in_order(site):
    """asv lists the regressions in the order of a set."""
    site["regressions"]["regressions"].sort(key=lambda row: row[:2])
    return site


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


def test_the_released_project_publishes_the_same_site_and_its_series_go_on(tmp_path, monkeypatch):
    script(monkeypatch)
    project = scripted_project(tmp_path, with_results=True)
    project.asv("run", "-k", "jax/main^!", "-m", "box", "-b", "just-discover")
    site, released = published(project), released_site("project")
    assert_tells_the_same(site["overview"], released["overview"])
    assert_keeps(site["graphs"], released["graphs"])
    assert last_values(site) == last_values(released)
    assert_lists_only_released_regressions(site, released)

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


def test_the_released_suite_has_the_versions_of_the_record(scripted):
    benchmarks = released_scans(scripted).suite.benchmarks
    stored = {
        (name, row["version"])
        for path in RECORD.glob("*-*.json")
        for name, row in rows(path)["results"].items()
    }
    assert len(stored) > 120
    assert stored <= {(name, each["version"]) for name, each in benchmarks.items()}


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
    assert_lists_only_released_regressions(site, old)
