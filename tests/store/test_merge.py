"""Results from other machines."""

import copy
import json
import math
import shutil
import types

import pytest
from hypothesis import given
from hypothesis import strategies as st
from long_history import SIZE, SIZE_NAME
from projects import Project, column

from jaxwatch.store import combine as combining
from jaxwatch.store import formats
from jaxwatch.store.formats import COLUMNS, DamagedFile
from jaxwatch.store.results import Result

PARAMS = [["1", "2", "3"]]
SUITE = {
    name: {"name": name, "version": "new", "params": PARAMS, "type": "track", "metric": metric}
    for name, metric in (("size", "hlo_chars"), ("time", "run_time"))
}
LEFT_OUT = "left out"


def result(name, values, version="new", **notes):
    unmeasured = [i for i, value in enumerate(values) if value == LEFT_OUT]
    stored = [math.nan if value == LEFT_OUT else value for value in values]
    return {
        **{"version": 2, "commit_hash": "a" * 40, "env_name": "jaxwatch", "date": 0},
        **{"python": "3.12", "params": {"machine": "m"}, "requirements": {"jax": "1"}},
        "result_columns": COLUMNS,
        "results": {name: [stored, PARAMS, version]},
        "jaxwatch": {"unmeasured": {name: unmeasured}, **notes},
    }


def parsed(content):
    return Result.parse(json.dumps(content).encode(), "the file")


def combine(ours, theirs):
    both, conflicts = combining.combine(parsed(ours), parsed(theirs), SUITE)
    return types.SimpleNamespace(content=both.content(), conflicts=conflicts)


VALUES = st.lists(st.sampled_from([1.0, 2.0, None, LEFT_OUT]), min_size=3, max_size=3)


@given(st.sampled_from(list(SUITE)), VALUES, VALUES)
def test_merging_keeps_ours_fills_in_theirs_and_is_repeatable(name, ours, theirs):
    once = combine(result(name, ours), result(name, theirs))
    pairs = list(zip(ours, theirs, strict=True))
    expected = [b if a in (None, LEFT_OUT) and b != LEFT_OUT else a for a, b in pairs]
    left_out = once.content["jaxwatch"]["unmeasured"].get(name, [])
    values = column(once.content, name) or [None] * 3
    assert [LEFT_OUT if i in left_out else value for i, value in enumerate(values)] == expected
    assert len(once.conflicts) == (name == "size") * sum({a, b} == {1, 2} for a, b in pairs)

    text = json.dumps(once.content)
    again = combine(once.content, result(name, theirs))
    assert json.dumps(again.content) == text


@pytest.mark.parametrize("order", [1, -1])
def test_the_current_version_wins_and_the_other_is_kept_with_notes_of_any_kind(order):
    old, new = result("size", [1, 2, 3], "old", later=["x"]), result("size", [4, 5, 6], later=["y"])
    merged = combine(*[old, new][::order]).content
    merged = combine(merged, old).content
    assert column(merged, "size") == [4, 5, 6] and sorted(merged["jaxwatch"]["later"]) == ["x", "y"]
    assert [(e["version"], e["result"]) for e in merged["jaxwatch"]["frozen"]] == [
        ("old", [1, 2, 3])
    ]


def test_values_from_other_packages_are_a_conflict():
    other = {**result("size", [1, 2, 3]), "requirements": {"jax": "2"}}
    merged = combine(ours := result("time", [1, 2, 3]), other)
    assert merged.content == parsed(ours).content() and "it ran on" in merged.conflicts[0]


@pytest.mark.parametrize(
    "change",
    [
        {"results": {"size": [["fast"] * 3, PARAMS]}},
        {"results": {"size": [[1.0], PARAMS]}},
        {"results": {"size": [None, [["1"] * 1000] * 9]}},
        {"results": {"size": 3}},
        {"commit_hash": "../../x"},
        {"params": None},
        {"jaxwatch": {"unmeasured": [1]}},
    ],
)
def test_json_of_the_wrong_shape_is_damaged(change):
    with pytest.raises(DamagedFile, match="the file is damaged"):
        parsed(result("size", [1, 2, 3]) | change)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("measured"))
    project.asv("run", "0.4.31^!", *SIZE)
    return project


@pytest.mark.slow
def test_bad_files_are_named_and_the_good_ones_merged(project, measured, tmp_path):
    (original,) = measured.result_files()
    good, inbox = json.loads(original.read_text()), tmp_path / "their résults"

    def arrive(folder, name, **changes):
        place = inbox / folder / original.parent.name
        shutil.copytree(original.parent, place, ignore=lambda *_: [original.name])
        text = json.dumps({**good, **changes}, indent=1).replace("\n", "\r\n")
        (place / name).write_text(text, "utf-8-sig")
        return place

    place = arrive("a", original.name)
    twin = good["commit_hash"][:8] + "0" * 32
    arrive("b", original.name, commit_hash=twin)
    larger = copy.deepcopy(good["results"])
    larger[SIZE_NAME][0][0] += 1
    arrive("c", original.name, results=larger)
    arrive("d", original.name, env_name="../../../../escaped")
    arrive("e", original.name, params={**good["params"], "cpu": "abacus"})
    (arrive("f", original.name) / "hardware.txt").write_text("a slide rule")
    (arrive("g", original.name) / "link-x.json").symlink_to(original)
    (place / "cut-off.json").write_bytes(original.read_bytes()[:99])
    shutil.copy(original, place / "12345678-renamed.json")
    with (place / "huge-file.json").open("wb") as sparse:
        sparse.truncate(formats.MAX_FILE_BYTES + 1)

    output = project.run("jaxwatch", "merge", inbox, status=1)
    for complaint in (
        f"{SIZE_NAME}(1) is", "no plain name", "abacus", "a slide rule", "it is a link",
        "cut-off.json is damaged", "holds another commit", "limit of 50 MB", "2 added",
    ):  # fmt: skip
        assert complaint in output
    assert "Traceback" not in output and not list(tmp_path.parent.rglob("*escaped*"))
    values = {commit: column(file, SIZE_NAME)[0] for commit, file in project.results().items()}
    assert values == dict.fromkeys([good["commit_hash"], twin], column(good, SIZE_NAME)[0])

    before = project.stored_bytes()
    assert "0 added" in project.run("jaxwatch", "merge", inbox / "a", inbox / "b", status=1)
    assert "is not a folder" in project.run("jaxwatch", "merge", inbox, "absent", status=2)
    assert project.stored_bytes() == before


@pytest.mark.slow
def test_damaged_files_of_our_own_stop_nothing_and_other_hardware_starts_its_own_series(
    project, measured
):
    shutil.copytree(measured.root / "results", project.root / "results")
    (stored,) = project.result_files()
    wrong = {**json.loads(stored.read_text()), "commit_hash": "1" * 40, "results": {"x": ["1"]}}
    stored.with_name("11111111-jaxwatch.json").write_text(json.dumps(wrong))
    stored.with_name("machine.json").write_bytes(b"\xff")
    output = project.asv("compare", "0.4.31", "0.4.31")
    assert "machine.json is damaged" in output and SIZE_NAME in output
    assert "11111111-jaxwatch.json is damaged" in project.asv("publish")

    stored.with_name("hardware.txt").write_text("a slide rule")
    before = stored.read_bytes()
    named = ("--machine", stored.parent.name)
    assert "measured on a slide rule" in project.asv("run", "0.4.31^!", *SIZE, *named, status=1)
    assert "Other hardware has results" in project.asv("run", "-k", "0.4.31^!", *SIZE)
    assert stored.read_bytes() == before
    assert len(list(project.root.glob(f"results/*/{stored.name}"))) == 2
