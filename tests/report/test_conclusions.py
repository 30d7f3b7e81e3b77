"""What the site, the list of regressions and its issues conclude and advise, on made-up series."""

import json
import math
from dataclasses import replace

import pytest
from made_up import chain, link, row_of, timeline_of
from packaging.version import Version
from projects import RECORD

from jaxwatch.analysis.avoid import worth_avoiding
from jaxwatch.model import Cause, Explanation, Line, Workaround
from jaxwatch.report.regressions import as_json as json_form
from jaxwatch.report.regressions.advice import Adviser
from jaxwatch.report.regressions.as_issue import issue_for
from jaxwatch.report.regressions.as_text import print_regressions
from jaxwatch.report.regressions.listing import entries_of
from jaxwatch.report.site.about import About
from jaxwatch.report.site.kinds import OTHER, kind_of
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.moves import Move, moves_of
from jaxwatch.store.explanations import key_of
from jaxwatch.workloads.suite import series_of

RELEASES = [Version(f"0.{number}") for number in range(5)]
STEADY = row_of("steady", "run_time", [1, 1], chain(1))
FELT = row_of("felt", "run_time", [1, 1.5], chain(1.5))
BLINK = row_of(
    "blink", "lower_time", [0.001, 0.02], chain(20, before=0.001, cause=Cause("jax", "Seen."))
)
UNRUN = {"name": "time_unrun", "unit": "seconds", "version": "1", "type": "time", "params": []}
FLAG = Workaround({"XLA_FLAGS": "--gone"}, 0.2, 0.9)


def concluded(rows, line, benchmarks=(), is_downgrade=False):
    about = About({each["name"]: each for each in benchmarks})
    moves = moves_of(Layout(replace(timeline_of(rows), line=line), []), about)
    move = Move.of(moves[max(moves)])
    return (move.reversed() if is_downgrade else move).conclusion(line)


def as_json(rows, benchmarks=()):
    timelines, suite = [timeline_of(rows)], {each["name"]: each for each in benchmarks}
    return json_form.as_json(entries_of(timelines), timelines, suite)


def issue_on(row, told=None, beside=()):
    explained = {key_of(row.levels.between(0, 1)): told} if told else {}
    timeline = replace(timeline_of([row, *beside]), explained=explained)
    entry = next(e for e in entries_of([timeline]) if any(case.row is row for case in e))
    return issue_for(entry, Adviser(timeline, RELEASES))[1]


@pytest.mark.parametrize("line", [Line.RELEASES, Line.UPSTREAM])
@pytest.mark.parametrize(
    ("other", "verdict", "why"),
    [
        (row_of("s", "hlo_chars", [5, 5]), "same", None),
        (row_of("s", "hlo_chars", [100, 160]), "worse", None),
        (row_of("s", "hlo_chars", [100, None]), "worse", None),
        (row_of("s", "run_time", [2, 1], chain(0.5)), "better", None),
        (row_of("s", "run_time", [1, 1]), "unknown", "no alternating pairs"),
        (row_of("s", "run_time", [1, 3]), "unknown", "it reads 3 times"),
        (row_of("s", "run_time", {1: 1}), "unknown", "not measured on 0.0"),
        (row_of("s", "run_time", [None, None]), "unknown", "runs on neither"),
        (row_of("s", "run_time", [1, math.nan]), "unknown", "only the first side"),
        (row_of("s", "hlo_chars", {0: 1}), "same", "not measured on 0.1"),
        (row_of("s", "hlo_chars", {1: None}), "unknown", "not measured on 0.0"),
    ],
)
def test_a_move_is_the_same_or_better_only_as_far_as_it_was_compared(line, other, verdict, why):
    found = concluded([STEADY, other], line)
    assert (found.verdict, found.compared) == (verdict, 1 if why else 2)
    assert [(gap.what, why in gap.why) for gap in found.not_compared] == [("s", True)] * bool(why)


def test_a_downgrade_undoes_a_failure_and_a_gain():
    rows = [row_of("fails", "hlo_chars", [None, 1]), row_of("s", "run_time", [4, 1], chain(0.25))]
    found = concluded(rows, Line.RELEASES, is_downgrade=True)
    assert [(each.verdict, each.ratio) for each in found.changes] == [
        ("error", None),
        ("regression", 4),
    ]


def test_a_projects_commit_that_loses_a_series_is_worse_as_in_the_gate():
    rows = [STEADY, row_of("s", "run_time", [1, math.nan])]
    assert concluded(rows, Line.PROJECT).verdict == "worse"


def test_a_run_time_of_the_suite_that_was_never_measured_leaves_no_verdict():
    assert concluded([STEADY], Line.RELEASES, [UNRUN]).verdict == "unknown"
    listed = as_json([STEADY], [UNRUN])
    assert listed["verdict"] == "unknown"
    assert listed["not_compared"] == [
        {"what": "time_unrun", "why": "never measured on jax/releases"}
    ]


@pytest.mark.parametrize(
    ("other", "verdict", "lacking"),
    [
        (row_of("s", "hlo_chars", [5, 5]), "same", []),
        (FELT, "worse", []),
        (row_of("s", "run_time", [1, 1]), "unknown", ["s"]),
        (row_of("s", "run_time", [1]), "unknown", ["s"]),
        (row_of("s", "hlo_chars", [1, None]), "unknown", ["s"]),
    ],
)
def test_an_empty_list_of_regressions_says_no_more_than_was_compared(other, verdict, lacking):
    listed = as_json([STEADY, other])
    assert (listed["verdict"], [gap["what"] for gap in listed["not_compared"]]) == (
        verdict,
        lacking,
    )


def test_the_list_ranks_what_is_felt_by_ratio_and_indicators_after_it():
    slow = row_of("slow", "compile_time", [50, 70], chain(1.4, before=50, cause=Cause("both", ".")))
    listed = as_json([BLINK, slow, FELT])["regressions"]
    assert [(each["benchmark"], each["indicator"]) for each in listed] == [
        ("felt", False),
        ("slow", False),
        ("blink", True),
    ]


def test_an_indicator_earns_no_pin_and_makes_no_release_one_to_avoid():
    assert "pip install jax==0.0 jaxlib==0.0" in issue_on(FELT)
    assert "install" not in issue_on(BLINK)

    def avoided(seconds):
        links = [link(0, 1, 9, before=seconds), link(1, 2, 1 / 9, before=9 * seconds)]
        row = row_of("s", "first_call_time", [seconds, 9 * seconds, seconds], links)
        return len(worth_avoiding(row.history.regressions()))

    assert (avoided(0.002), avoided(1)) == (0, 1)


@pytest.mark.parametrize(
    ("workaround", "words", "is_offered"),
    [
        (
            FLAG,
            "untried on 0.4, the newest: XLA_FLAGS=--gone removes 90% of it (0.200x) on 0.1.",
            0,
        ),
        (replace(FLAG, works_on=("0.1", "0.3")), "untried on 0.4", 0),
        (replace(FLAG, works_on=("0.1",), fails_on=("0.4",)), "fails on 0.4", 0),
        (replace(FLAG, works_on=("0.1", "0.4")), "Workaround: XLA_FLAGS=--gone removes 90%", 1),
        (replace(FLAG, ratio=None, works_on=("0.1", "0.4")), "cures it on 0.1 and 0.4", 1),
    ],
)
def test_a_workaround_is_offered_only_if_it_ran_on_the_newest(workaround, words, is_offered):
    text = issue_on(FELT, Explanation(workarounds=(workaround,), tried=3))
    assert words in text
    assert text.count("export XLA_FLAGS=--gone") == text.count("Workaround") == is_offered


def test_a_search_that_found_nothing_is_told_of_its_own_series_and_release():
    worse = row_of("worse", "run_time", [1, 9], chain(9))
    text = issue_on(FELT, Explanation(tried=14), beside=[worse])
    assert "found on `felt`, on 0.1.\n\n- `None of 14 flags and options helped.`" in text


def pin_on(ratios, others):
    """The pin for a series' first regression. Another series may make some releases bad."""
    rows = [
        row_of(name, "run_time", [1] * (len(own) + 1), chain(*own), workload=name)
        for name, own in (("s", ratios), ("other", others))
    ]
    timeline = timeline_of(rows)
    cases = [case for (case,) in entries_of([timeline]) if case.row is rows[0]]
    first = min(cases, key=lambda case: case.start.head.commit)
    return Adviser(timeline, RELEASES).pin(first).advice


@pytest.mark.parametrize(
    ("ratios", "others", "installs"),
    [
        ((1, 3, 1, 1), (1, 1, 1, 1), "jax==0.1 jaxlib==0.1"),
        ((1, 3, 1, 1), (8, 1 / 8, 1, 1), None),
        ((3, 1 / 3, 1, 1), (1, 1, 1, 1), "'jax>=0.2' 'jaxlib>=0.2'"),
        ((3, 1 / 3, 1, 1), (1, 1, 8, 1 / 8), "'jax>=0.4' 'jaxlib>=0.4'"),
        ((3, 1 / 3, 1, 3), (1, 1, 1, 1), "jax==0.3 jaxlib==0.3"),  # It is back in the newest.
        ((3, 1 / 3, 1, 3), (1, 8, 1, 1 / 8), None),
    ],
)
def test_a_pin_says_what_to_install_which_is_never_a_release_to_avoid(ratios, others, installs):
    advice = pin_on(ratios, others)
    assert advice.to_copy == (f"pip install {installs}" if installs else "")
    assert advice.words.startswith("No pin is recommended") == (not installs)


def test_the_command_folds_indicators_away_and_lists_each_series_under_its_state(capsys):
    cause = Cause("jaxlib", "Seen.")
    differing = [link(0, 1, 1.0, hardware="B"), *chain(3, 1, cause=cause)]
    rows = [
        row_of("lasting", "run_time", [1] * 3, differing),
        row_of("mended", "run_time", [1] * 3, chain(9, 1 / 9, cause=cause)),
        row_of("text", "hlo_chars", [1, 50, 50]),
    ]
    timelines = [timeline_of(rows)]
    print_regressions(entries_of(timelines), timelines, {}, whole=False)
    short = capsys.readouterr().out
    assert "lasting" in short and short.count("by processor") == 1 and "1 more" in short
    assert "mended" not in short and "50.0x" not in short
    print_regressions(entries_of(timelines), timelines, {}, whole=True)
    still_open, fixed = capsys.readouterr().out.split("(fixed)")
    assert "50.0x" in still_open and "mended" in fixed and "mended" not in still_open


def test_a_regression_of_the_tier_found_names_its_operations():
    found = {**UNRUN, "name": "felt", "operations": ["pow"]}
    listed = as_json([FELT, BLINK], [found])["regressions"]
    assert [each["operations"] for each in listed] == [["pow"], None]


def test_every_benchmark_of_the_record_is_of_a_kind_that_a_reader_can_pick():
    suite = json.loads((RECORD.parent / "benchmarks.json").read_bytes())
    series = [series_of(each)[0] for name, each in suite.items() if name != "version"]
    assert {each.benchmark for each in series if kind_of(each) is OTHER} == set()
