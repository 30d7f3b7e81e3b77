"""The rules that turn numbers into verdicts."""

import math
import random

import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from made_up import release, row_of, series_of

from jaxwatch.analysis import paired
from jaxwatch.analysis.conclusion import conclude
from jaxwatch.analysis.halving import narrow
from jaxwatch.analysis.hlo_diff import hlo_change
from jaxwatch.analysis.judging import gate_verdict, judge, with_phases
from jaxwatch.metrics import METRICS
from jaxwatch.model import Comparison, Reading

TIMING = METRICS["run_time"].threshold(same_jaxlib=True)


def run_until_judged(sample, slowdown, tests):
    pairs = []
    while True:
        pairs.append((sample(), slowdown * sample()))
        if outcome := paired.judge(pairs, TIMING, tests):
            return outcome


def noises(rng):
    return {
        "steady": lambda: rng.lognormvariate(0, 0.05),
        "two speeds": lambda: rng.choice([1, 2]) * rng.lognormvariate(0, 0.02),
        "outliers": lambda: rng.lognormvariate(0, 0.04) * (5 if rng.random() < 0.05 else 1),
    }


@pytest.mark.parametrize("noise", ["steady", "two speeds", "outliers"])
def test_identical_code_raises_no_alarm_whatever_the_noise(noise):
    sample = noises(random.Random(0))[noise]
    assert "regression" not in {run_until_judged(sample, 1.0, tests=50) for _ in range(500)}


@pytest.mark.parametrize("noise", ["steady", "outliers"])
@pytest.mark.parametrize(("ratio", "outcome"), [(1.2, "regression"), (1 / 1.2, "improvement")])
def test_a_change_of_a_fifth_is_caught_nine_times_in_ten(noise, ratio, outcome):
    sample = noises(random.Random(0))[noise]
    assert [run_until_judged(sample, ratio, tests=50) for _ in range(200)].count(outcome) >= 180


def test_a_certain_change_below_the_threshold_passes():
    assert run_until_judged(lambda: 1.0, 1.05, tests=1) == "unchanged"


def test_more_benchmarks_need_more_pairs():
    pairs = [(1.0, 2.0 + index / 100) for index in range(12)]
    assert paired.judge(pairs, TIMING, tests=1) == "regression"
    assert paired.judge(pairs, TIMING, tests=100) is None


@pytest.mark.parametrize(("tests", "needed"), [(8, 12), (131, 16), (170, 17), (300, 18)])
def test_a_plain_change_is_confirmed_at_the_first_count_that_can(tests, needed):
    pairs = [(1.0, 2.0 + index / 100) for index in range(24)]
    judged = [count for count in range(1, 25) if paired.judge(pairs[:count], TIMING, tests)]
    assert judged[0] == needed
    assert 0.5**needed * tests * len(paired.CONFIRMING_COUNTS) <= paired.FALSE_ALARM_RATE


@given(st.integers(0, 2**32), st.integers(6, 30), st.floats(-0.3, 0.3))
def test_the_interval_excludes_one_exactly_when_scipys_test_rejects(seed, count, shift):
    rng = random.Random(seed)
    logs = [rng.gauss(shift, 0.2) for _ in range(count)]
    low, high = paired.estimate([(1.0, math.exp(log)) for log in logs]).interval
    assert (not low < 1 < high) == (scipy.stats.wilcoxon(logs, method="exact").pvalue <= 0.05)


@pytest.mark.parametrize(
    ("metric", "same_jaxlib", "before", "after", "counts"),
    [
        ("hlo_chars", True, 10_000, 10_200, True),
        ("hlo_chars", True, 10_000, 10_199, False),
        ("hlo_chars", False, 10_000, 14_000, False),
        ("hlo_chars", False, 15_000, 10_000, True),
        ("temp_bytes", True, 200, 400, False),
        ("temp_bytes", True, 0, 4_000, True),
        ("temp_bytes", True, 206_000, 212_180, True),
        ("compilations", True, 500, 501, True),
        ("compilations", True, 1, 1, False),
        ("peak_rss_bytes", True, 5e6, 6e6, False),
    ],
)
def test_thresholds(metric, same_jaxlib, before, after, counts):
    assert METRICS[metric].threshold(same_jaxlib).is_met(before, after) == counts


@given(st.data(), st.integers(1, 300))
def test_bisection_brackets_the_change_as_tightly_as_broken_points_allow(data, last):
    first_bad = data.draw(st.integers(1, last))
    broken = data.draw(st.sets(st.integers(0, last), max_size=20)) - {0, last}
    asked = []

    def is_in_first_half(low, middle, high):
        asked.append(middle)
        return None if middle in broken else middle >= first_bad

    working = [point for point in range(last + 1) if point not in broken]
    assert narrow(0, last, is_in_first_half) == (
        max(point for point in working if point < first_bad),
        min(point for point in working if point >= first_bad),
    )
    assert len(asked) <= 2 * len(broken) + math.ceil(math.log2(last))


def test_steps_pass_over_failures_and_skips_and_include_recoveries():
    values = [1.0, None, 1.1, math.nan, 5.0, 1.0]
    steps = row_of("s", "run_time", values).history.differences()
    assert [(step.base.commit, step.head.commit) for step in steps] == [("2", "4"), ("4", "5")]


def test_a_slower_first_call_is_put_down_to_the_phase_that_grew():
    grown = {"first_call_time": 1.0, "trace_time": 0.1, "lower_time": 0.8, "compile_time": 0.0}
    findings = [
        Comparison(series_of(m), release(0), release(1), "regression", 1, 1 + by)
        for m, by in grown.items()
    ]
    assert with_phases(findings)[0].phase == "lower"


def test_a_release_that_stops_printing_operand_types_changes_no_hlo():
    line = "  %b = f32[1]{{0}} add({}%a.1, {}%c)"
    assert hlo_change(line.format("f32[1]{0} ", "s32[] "), line.format("", "")) is None


def test_the_hlo_change_counts_operations_and_ignores_numbering():
    before = "%a.1 = f32[2]{0} add(%x.1, %y)\nROOT %t = (f32[2]{0}, s32[]) tuple(%a.1, %i)"
    assert hlo_change(before, before.replace(".1", ".27")) is None
    change = hlo_change(before, "%c = f32[2]{0} copy(%x)\n" + before)
    assert change.operations == {"copy": (0, 1)}
    assert "+%c = f32[2]{0} copy(%x)" in change.diff


@pytest.mark.parametrize(
    ("kinds", "accept", "verdict"),
    [
        (["unchanged", "new", "fixed", "still_failing"], False, "pass"),
        (["unchanged", "unconfirmed"], False, "error"),
        (["unchanged", "unconfirmed"], True, "accepted"),
        (["new"], False, "pass"),
        (["improvement", "regression"], False, "regression"),
        (["regression"], True, "accepted"),
        (["regression", "wrong_result"], True, "regression"),
        (["skipped", "still_failing"], False, "error"),
        ([], False, "error"),
    ],
)
def test_the_verdict(kinds, accept, verdict):
    ratios = {"unchanged": 1, "unconfirmed": 3, "regression": 3, "improvement": 0.3}
    found = [
        Comparison(
            series_of("run_time"),
            release(1),
            release(2),
            kind,
            1,
            ratios.get(kind),
            ratios.get(kind),
        )
        for kind in kinds
    ]
    assert gate_verdict(conclude(found), accept) == verdict


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ((100,), (149,), "unchanged"),
        ((100,), (150,), "regression"),
        ((150,), (100,), "improvement"),
        ((100,), (), "now_skipped"),
        ((100,), (None, "timeout"), "timeout"),
        ((), (None, "bad_case"), "error"),
        ((), (), "skipped"),
        ((), (100,), "new"),
        ((None, "crash"), (100,), "fixed"),
        ((None, "crash"), (None, "timeout"), "still_failing"),
    ],
)
def test_the_verdict_on_a_value_a_skip_or_a_failure(old, new, verdict):
    readings = Reading(release(0), *old), Reading(release(1), *new)
    assert judge(series_of("hlo_chars"), *readings).verdict == verdict


def test_six_pairs_bear_out_a_screened_change_and_two_speeds_hardly_ever_do():
    chance, threshold = random.Random(0), TIMING

    def judged(ratio, speeds, count=6):
        pairs = [(chance.choice(speeds), ratio * chance.choice(speeds)) for _ in range(count)]
        return paired.judge_screened(pairs, threshold)

    assert (judged(1.5, [1, 1.1]), judged(1 / 1.5, [1, 1.1])) == ("regression", "improvement")
    assert judged(1.5, [1], count=5) is judged(1.2, [1]) is None
    assert sum(judged(1, [1, 5]) == "regression" for _ in range(20_000)) <= 12
