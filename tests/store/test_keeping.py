"""What is stored stays: in a newer format, at a size that is gone, and in a file that is full."""

import json
import math
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import column, git, replace_in

from jaxwatch.store import line_files
from jaxwatch.store.confirmations import ComparisonJson, ConfirmationLine
from jaxwatch.store.folder import Store
from jaxwatch.store.formats import NewerFormat
from jaxwatch.store.merge import Merger
from jaxwatch.store.results import Entry, Result

SIZE = "cases.slow_trace.track_temp_bytes"
RUN = ("asv", "run", "0.4.31^!", "-b", SIZE)


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    "newer", [{"jaxwatch": {"format": 2, "failures": []}, "results": "elsewhere"}, {"version": 3}]
)
def test_a_newer_format_of_any_shape_is_not_taken_for_damage(newer):
    with pytest.raises(NewerFormat):
        Result.parse(json.dumps(newer).encode(), "the file")


def test_no_command_rewrites_a_result_of_a_newer_format(scripted, tmp_path):
    scripted.run(*RUN)
    shutil.copytree(scripted.root / "results", tmp_path / "theirs")
    (path,) = scripted.result_files()
    edit(path, lambda file: file["jaxwatch"].update(format=2, energy={"joules": 7}))
    newer = path.read_bytes()
    for status, *command in (
        (1, *RUN),
        (2, "jaxwatch", "backfill", "0.4.30..0.4.31", "-b", SIZE),
        (1, "jaxwatch", "merge", tmp_path / "theirs"),
        (1, "asv", "rm", "-y", "benchmark=*"),
        (1, "asv", "rm", "-y", "machine=box"),
        (1, "asv", "update"),
    ):
        assert f"{path.name} has a newer format" in scripted.run(*command, status=status)
        assert path.read_bytes() == newer, command
    assert f"{path.name} has a newer format" in scripted.asv("publish")

    shutil.rmtree(tmp_path / "theirs")
    shutil.move(scripted.root / "results", tmp_path / "theirs")
    assert "newer format" in scripted.run("jaxwatch", "merge", tmp_path / "theirs", status=1)
    assert not (scripted.root / "results/box" / path.name).exists()


@pytest.mark.parametrize("name", ["benchmarks.json", "box/machine.json"])
def test_nor_asvs_other_files(scripted, name):
    scripted.run(*RUN)
    edit(path := scripted.root / "results" / name, lambda file: file.update(version=9))
    newer = path.read_bytes()
    assert "newer format" in scripted.run(*RUN, status=1)
    assert path.read_bytes() == newer


def test_a_removed_size_keeps_its_values_and_has_them_when_it_is_back(scripted):
    module, name = scripted.root / "benchmarks/polyval.py", "polyval.Polyval.track_temp_bytes"
    run = ("run", "0.4.31^!", "-b", name)
    replace_in(module, "[1, 2, 4, 8, 16, 32, 64, 128]", "[100, 200, 400]")
    scripted.asv(*run)
    replace_in(module, "[100, 200, 400]", "[100, 400, 800]")
    scripted.asv(*run)
    (stored,) = scripted.results().values()
    values = dict(zip(*column(stored, name, "params"), column(stored, name), strict=True))
    assert values == {"100": 1e5, "200": 2e5, "400": 4e5, "800": 8e5}

    replace_in(module, "[100, 400, 800]", "[200, 800]")
    assert "Running on" not in scripted.asv(*run, "-k")
    scripted.asv("publish")
    assert list(scripted.graph("jax/releases", name).values()) == [[2e5, 8e5]]


OUTCOMES = st.sampled_from([1.0, 2.0, 3.0, None, "left out"])


@given(st.lists(st.dictionaries(st.sampled_from("1234"), OUTCOMES, min_size=1), min_size=1))
def test_only_a_new_value_replaces_a_stored_one(runs):
    result, expected = Result({}), {}
    for run in runs:
        values = [math.nan if value == "left out" else value for value in run.values()]
        left_out = [index for index, value in enumerate(run.values()) if value == "left out"]
        result.add(Entry("f", "v1", [list(run)], values, unmeasured=left_out))
        for size, value in run.items():
            if value != "left out" and (value is not None or (size,) not in expected):
                expected[size,] = value
    assert {size: cell["result"] for size, cell in result.entries["f"].cells().items()} == expected


def comparisons(numbers):
    finding = ComparisonJson("f", "f", "run_time", "seconds", "unchanged", 1, 1, 1)
    return [ConfirmationLine("a", "b", "v1", finding, hardware="A", taken_at=n) for n in numbers]


def times_in(folder, machine="box"):
    (links,) = Store(folder, folder).links(machine).values()
    return [link.taken_at for link in links]


def test_a_large_file_of_comparisons_still_opens_and_grows_no_more(tmp_path):
    Store(tmp_path, tmp_path).add_lines("box", comparisons([1]))
    first = tmp_path / "box/confirmations.jsonl"
    with first.open("ab") as stream:
        stream.write((b" " * 2**20 + b"\n") * 50)
    size = first.stat().st_size
    Store(tmp_path, tmp_path).add_lines("box", comparisons([1, 2]))
    assert first.stat().st_size == size and times_in(tmp_path) == [1, 2]


@settings(max_examples=20)
@given(batches=st.lists(st.integers(1, 15), min_size=1, max_size=4))
def test_comparisons_keep_their_order_in_parts_of_bounded_size(tmp_path_factory, batches):
    folder, count = tmp_path_factory.mktemp("parts"), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line_files, "PART_BYTES", 1200)
        patch.setattr("os.fsync", lambda _: None)
        for size in batches:
            Store(folder, folder).add_lines("box", comparisons(range(count, count := count + size)))
    assert times_in(folder) == list(range(count))
    assert max(path.stat().st_size for path in folder.glob("box/*")) <= 1200


def test_parts_travel_through_merge_a_worker_and_the_results_branch(
    scripted, tmp_path, monkeypatch
):
    monkeypatch.setattr(line_files, "PART_BYTES", 1200)
    machine, theirs, ours = "github-hosted-1", tmp_path / "theirs", scripted.root / "results"
    Store(theirs, theirs).save_machine({"machine": machine})
    Store(theirs, theirs).add_lines(machine, comparisons(range(40)))
    parts = list(theirs.glob("*/*.jsonl"))
    assert len(parts) > 10

    from_worker = Merger(Store(tmp_path / "client", tmp_path), {})
    for part in parts:
        from_worker.add_file(machine, part.name, part.read_bytes(), "a worker")
    assert sorted(times_in(tmp_path / "client", machine)) == list(range(40))

    scripted.run("jaxwatch", "merge", theirs)
    git(tmp_path, "init", "--quiet", "--bare", "origin.git")
    git(scripted.root, "remote", "add", "origin", tmp_path / "origin.git")
    scripted.run("jaxwatch", "results-branch", "save")
    shutil.rmtree(ours)
    scripted.run("jaxwatch", "results-branch", "restore")
    assert times_in(ours, machine) == list(range(40))
    assert max(path.stat().st_size for path in ours.glob("*/*.jsonl")) <= 1200

    edit(ours / machine / "machine.json", lambda file: file.update(version=2))
    assert "newer format" in scripted.run("jaxwatch", "results-branch", "restore", status=2)
