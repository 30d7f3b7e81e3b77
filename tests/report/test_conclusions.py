"""What the site, the list of regressions and its issues conclude and advise, on made-up series."""

import math
from dataclasses import replace

import pytest
from made_up import chain, link, row_of, timeline_of
from packaging.version import Version

from jaxwatch.analysis.avoid import worth_avoiding
from jaxwatch.model import Cause, Explanation, Line, Workaround
from jaxwatch.report import regressions
from jaxwatch.report.site.about import About
from jaxwatch.report.site.layout import Layout
from jaxwatch.report.site.moves import moves_of
from jaxwatch.store.explanations import key_of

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
    moves = moves_of(Layout(replace(timeline_of(rows), line=line)), about)
    return moves[max(moves)].conclusion(line, is_downgrade)


def as_json(rows, benchmarks=()):
    timelines, suite = [timeline_of(rows)], {each["name"]: each for each in benchmarks}
    return regressions.as_json(regressions.listed(timelines, with_fixed=False), timelines, suite)


def issue_on(row, told=None):
    explained = {key_of(row.levels.between(0, 1)): told} if told else {}
    (only,) = regressions.listed([replace(timeline_of([row]), explained=explained)], True)
    return regressions.issue_for(only, RELEASES)[1]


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
    assert "Pin: jax<=0.0" in issue_on(FELT)
    assert "Pin" not in issue_on(BLINK, Explanation(fixed_in="0.3", pin="jax>=0.3"))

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


def test_an_issue_tells_of_a_partial_fix_and_of_a_search_that_found_nothing():
    text = issue_on(FELT, Explanation(tried=14, fixed_in="0.3", left=1.1, pin="jax>=0.3"))
    assert "Mostly fixed in 0.3, where it is still 1.1 times what it was. Pin: jax>=0.3" in text
    assert "None of 14 flags and options helped." in text
