"""How `asv run`, `confirm` and `backfill` extend one record from several machines."""

import dataclasses
import json
import shutil

import made_up_jax
import pytest
from browser import overview_data
from projects import call, git
from scripted import BOX

from jaxwatch.store import confirmations, formats
from jaxwatch.store.confirmations import CONFIRMATIONS_FILE, ComparisonJson, ConfirmationLine
from jaxwatch.store.folder import Store
from jaxwatch.track import machines
from jaxwatch.track.pairs import Pairs

WARM, SIZE = "cases.slow_loop.track_run_time", "cases.slow_loop.track_hlo_chars"
BOTH = ("-b", WARM, "-b", SIZE)
PLAIN = {"JAXWATCH_PAIRS": "0"}


@pytest.fixture
def move(scripted, monkeypatch):
    """Goes to another machine, on which every value is some times larger."""
    real, here = made_up_jax.outcome, machines.hardware()

    def to(name, factor):
        def outcome(*arguments):
            found = real(*arguments)
            if isinstance(found, dict):
                return {
                    k: v * factor if k in ("run_time", "hlo_chars") else v for k, v in found.items()
                }
            return found

        monkeypatch.setattr(made_up_jax, "outcome", outcome)
        monkeypatch.setattr(machines, "hardware", lambda: here | {"cpu": name, "arch": BOX["arch"]})
        described = {name: BOX | {"machine": name, "cpu": name}, "version": 1}
        (scripted.root.parent / "home/.asv-machine.json").write_text(json.dumps(described))

    return to


def lines(project, machine):
    path = project.root / "results" / machine / CONFIRMATIONS_FILE
    return list(formats.read_lines(path, confirmations.LINE))


def listed(project, *options):
    done = call(["jaxwatch", "regressions", "--json", *options], project.root, project.env)
    return json.loads(done.stdout)["regressions"]


def told(regression):
    start, left = regression["start"], regression["left"]
    figures = start["ratio"], left and left["ratio"]
    return start["head"], regression["cause"], *(f and round(f, 2) for f in figures)


def test_each_machine_extends_the_history_and_no_third_command_is_needed(scripted, move):
    move("fast", 1)
    scripted.asv("run", "0.4.29..0.4.31", *BOTH)
    move("slow", 7)
    scripted.asv("run", "0.4.31..0.4.37", *BOTH)

    (found,) = listed(scripted)
    assert told(found) == ("0.4.33", "jaxlib", 40, 1.5) and found["mended"]["head"] == "0.4.36"
    assert [(c["benchmark"], c["status"]) for c in found["cases"]] == [
        (WARM, "open"),
        (SIZE, "fixed"),
    ]
    assert "Failed: 1 worse" in scripted.run(*found["command"].replace("'", "").split(), status=1)
    quiet = [line for line in lines(scripted, "slow") if line.finding.kind == "unchanged"]
    assert quiet and all(len(line.samples) == 5 and "slow" in line.hardware for line in quiet)

    scripted.asv("publish")
    (timeline,) = overview_data(scripted.root / ".asv/html")
    assert [row["values"] for row in timeline["rows"]] == [
        pytest.approx([7e-3 * each for each in (1, 1, 40, 40, 40, 1.5, 1.5)]),
        [7000, 7000, 14000, 14000, 14000, 7000, 7000],
    ]


def test_a_gap_in_the_record_is_filled_with_one_comparison_a_revision(scripted, move):
    move("box", 1)
    for revisions in ("0.4.30^!", "0.4.35^!", "0.4.30..0.4.34"):
        scripted.asv("run", revisions, "-b", WARM)
    compared = {(line.before, line.after) for line in lines(scripted, "box")}
    assert len(compared) == 1 + 4  # The two ends, and then each pair of neighbours.
    assert [told(each) for each in listed(scripted)] == [("0.4.33", "jaxlib", 40, 40)]


def test_new_goes_by_this_machines_results_and_else_by_the_shared_record(scripted, move):
    move("fast", 1)
    scripted.asv("run", "latest~2^!", *BOTH)
    scripted.asv("run", "latest~1^!", *BOTH)
    assert scripted.run("jaxwatch", "releases", "--unrecorded").count("jax-v") == 1
    for name, earlier, count in (("slow", None, 1), ("older", "latest~3^!", 4)):
        move(name, 7)
        if earlier:
            scripted.asv("run", earlier, *BOTH)
        scripted.asv("run", "NEW", *BOTH)
        assert len(list(scripted.root.glob(f"results/{name}/*-*.json"))) == count
    assert listed(scripted, "--all") == []


def test_the_scheduled_run_starts_a_record_with_three_releases_in_pairs(scripted):
    scripted.run("jaxwatch", "track", "-b", SIZE)
    assert len(scripted.results()) == 3 + 1  # And the tip of JAX's main.
    assert len(lines(scripted, "github-hosted")) == 2


def test_confirm_fills_in_the_pairs_of_a_machine_that_is_gone(scripted, move):
    move("gone", 1)
    scripted.asv("run", "0.4.30..0.4.37", *BOTH, **PLAIN)
    assert not lines(scripted, "gone")
    assert [each["benchmark"] for each in listed(scripted, "--all")] == [SIZE]
    before = scripted.stored_bytes()

    move("here", 7)
    scripted.run("jaxwatch", "confirm", *BOTH, "--at-least", "30", "-m", "gone")
    assert (
        sum(line.finding.benchmark == WARM and not line.blame for line in lines(scripted, "here"))
        == 2
    )
    assert "40.0x" in scripted.run("jaxwatch", "confirm", *BOTH)
    assert [told(each) for each in listed(scripted)] == [("0.4.33", "jaxlib", 40, 1.5)]
    assert before.items() <= scripted.stored_bytes().items()
    assert "Comparing" not in scripted.run("jaxwatch", "confirm", *BOTH)
    assert "track_run_time" in scripted.asv("compare", "0.4.31", "0.4.33")
    assert "no results of the machine 'x'" in scripted.run(
        "jaxwatch", "confirm", "-m", "x", status=2
    )


@pytest.mark.parametrize("finished", [0, 3, 6])
def test_an_interrupted_run_keeps_each_finished_comparison_and_resumes(
    scripted, monkeypatch, finished
):
    command, store = ("run", "0.4.30..0.4.36", "-m", "box", *BOTH), Pairs.store

    def until_interrupted(pairs, found, taken_at):
        if len(lines(scripted, "box")) == finished:
            raise KeyboardInterrupt
        store(pairs, found, taken_at)

    monkeypatch.setattr(Pairs, "store", until_interrupted)
    scripted.asv(*command, status=130)
    kept = lines(scripted, "box")
    monkeypatch.setattr(Pairs, "store", store)
    scripted.asv(*command)
    after = lines(scripted, "box")
    assert len(kept) == finished and after[:finished] == kept
    taken = [(e.before, e.after, e.finding.benchmark) for e in after if not e.blame]
    assert len(taken) == len(set(taken))
    assert [told(each) for each in listed(scripted)] == [("0.4.33", "jaxlib", 40, 1.5)]


def test_shards_on_mixed_hardware_pin_one_step_and_are_drawn_without_a_clone(
    scripted, move, tmp_path
):
    move("one", 1)
    options = (
        "jax/main",
        "-b",
        r"slow_trace.track_(python_calls|trace_time|hlo_chars|run_time)\(100",
    )
    for number, factor in ((1, 1), (2, 7)):
        move(f"cpu{number}", factor)
        scripted.run("jaxwatch", "backfill", *options, "--shard", f"{number}/2")
        shutil.move(scripted.root / "results", tmp_path / f"shards/{number}")
    scripted.run("jaxwatch", "merge", tmp_path / "shards")
    culprit = git(tmp_path / "upstream", "rev-parse", "main~4")[:8]

    def drawn():
        scripted.asv("publish")
        (timeline,) = overview_data(scripted.root / ".asv/html")
        return [(c["label"], c["date"]) for c in timeline["columns"]], timeline["columns"][0][
            "subject"
        ]

    columns, subject = drawn()
    shutil.rmtree(scripted.root / ".asv")
    assert subject == "0.4.34.dev0" and drawn() == (columns, "")
    (found,) = listed(scripted)
    assert told(found) == (culprit, "jax", 3, 3) and len(found["cases"]) == 2


def test_a_backfill_goes_on_from_other_hardware_without_a_false_step(scripted, move):
    backfill = (
        "jaxwatch",
        "backfill",
        "jax/main",
        "-b",
        r"slow_trace.track_(python_calls|hlo_chars|run_time)\(100",
    )
    move("one", 1)
    scripted.run(*backfill, "--budget", "2")
    move("two", 7)
    output = scripted.run(*backfill)
    assert "With results already: 2" in output
    (row,) = (line for line in output.splitlines() if "3.00x" in line or "7.00x" in line)
    assert "<0.4.34.dev7>" in row and "more" not in row


@pytest.mark.parametrize(
    "command",
    [
        ("jaxwatch", "bisect", "cases/slow_trace.py", "jax/merged~2", "jax/merged"),
        ("asv", "find", "jax/merged~2..jax/merged", r"slow_trace.track_python_calls\(100"),
        ("jaxwatch", "backfill", "jax/main", "-b", r"slow_trace.track_python_calls\(100"),
    ],
)
def test_a_search_that_ends_at_a_merge_goes_on_into_its_branch(scripted, tmp_path, command):
    upstream = tmp_path / "upstream"
    culprit, when = git(upstream, "rev-parse", "main~4"), {"GIT_COMMITTER_DATE": "1726700000 +0000"}
    parents = ("-p", "main~9", "-p", "main")
    merge = git(upstream, "commit-tree", "main^{tree}", *parents, "-m", "0.4.34.dev11", **when)
    for branch in ("merged", "main"):
        git(upstream, "branch", "--force", branch, merge)
    output = call(command, scripted.root, scripted.env).stdout
    assert culprit[:8] in output and "0.4.34.dev7" in output


def test_a_cause_is_kept_in_whatever_order_the_lines_arrive(tmp_path):
    finding = ComparisonJson("f", "f", "run_time", "seconds", "regression", 1, 2, 2)
    plain = ConfirmationLine("a", "b", "v1", finding, hardware="A", taken_at=1, samples=((1, 2),))
    blamed = dataclasses.replace(plain, blame=confirmations.CauseJson("jax", "Seen."), samples=())
    again = dataclasses.replace(plain, taken_at=2)
    for number, batches in enumerate(
        [[[plain, blamed]] * 2, [[plain], [blamed]], [[blamed], [plain]]]
    ):
        for batch in [*batches, [again]]:
            Store(tmp_path, tmp_path).add_lines(str(number), batch)
        (links,) = Store(tmp_path, tmp_path).links(str(number)).values()
        assert [link.cause.layer for link in links] == ["jax", "unknown"]
    assert len((tmp_path / "0" / CONFIRMATIONS_FILE).read_text().splitlines()) == 3


def test_a_file_with_a_bom_crlf_and_a_cut_last_line_loses_only_that_line(scripted):
    scripted.asv("run", "0.4.30..0.4.34", "-m", "box", "-b", WARM)
    path, before = scripted.root / "results/box" / CONFIRMATIONS_FILE, lines(scripted, "box")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b'{"before')
    assert "is damaged" in scripted.asv("run", "0.4.35^!", "-m", "box", "-b", WARM)
    assert lines(scripted, "box")[:-1] == before


def test_an_unknown_setting_is_refused(scripted):
    assert "Use 0" in scripted.asv("run", "0.4.31^!", status=1, JAXWATCH_PAIRS="no")
