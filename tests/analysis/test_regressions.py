"""What the site calls open, fixed, a spike or creep."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import history_of, row_of, timeline_of

from jaxwatch.analysis.regressions import Tolerance, is_over
from jaxwatch.analysis.steps import evidence_for
from jaxwatch.metrics import METRICS


def told(values, metric="hlo_chars", **options):
    """Each change: its ends, shape, status, and where that status holds."""
    return [
        (
            int(change.base.commit),
            int(change.head.commit),
            *((r.shape, r.status, int(r.until.commit)) if r else ("step", None, None)),
        )
        for change, r in history_of(values, metric, **options).changes()
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([100, 100, 400, 400], [(1, 2, "step", "open", 3)]),
        ([100, 400, 400, 110], [(0, 1, "step", "fixed", 3), (2, 3, "step", None, None)]),
        ([100, 400, 100], [(0, 1, "spike", "fixed", 2), (1, 2, "step", None, None)]),
        ([100, 400, 200], [(0, 1, "step", "open", 2), (1, 2, "step", None, None)]),
        ([100, 150, 149], [(0, 1, "step", "open", 2)]),
        ([100, 160, 130, 105], [(0, 1, "spike", "fixed", 2)]),
        ([100, None, math.nan, 400, None], [(0, 3, "step", "open", 3)]),
        ([0, 7, 0], [(0, 1, "spike", "fixed", 2), (1, 2, "step", None, None)]),
        ([110, 100, 120, 140, 170, 165], [(1, 4, "creep", "open", 5)]),
        ([100, 130, 160, 120, 160, 200], [(0, 2, "creep", "fixed", 3), (3, 5, "creep", "open", 5)]),
        ([100, 120, 140], []),
        ([], []),
    ],
)
def test_an_exact_series(values, expected):
    assert told(values) == expected


@pytest.mark.parametrize(
    ("values", "verdicts", "fate"),
    [
        ([1, 2, 2, 1], {1: True, 3: True}, ("fixed", 3)),
        ([1, 2, 2, 1], {1: True}, ("looks fixed", 3)),
        ([1, 2, 1, 2], {1: True}, ("open", 3)),  # One lucky timing.
        ([1, 2, 1, 1], {1: True, 2: False}, ("open", 3)),  # The drop was measured again.
        ([1, 9, 1, 9], {1: True}, ("looks fixed", 2)),  # Too large a drop for luck.
        ([1, 2, 2], {1: False}, (None, None)),
    ],
)
def test_a_timing_is_fixed_only_by_a_confirmed_drop(values, verdicts, fate):
    assert told(values, "run_time", verdicts=verdicts)[0][3:] == fate


@pytest.mark.parametrize(
    ("values", "left", "fate", "remainder", "is_settled"),
    [
        ([1, 2, 2, 2], None, ("open", 3), None, False),
        ([1, 2, 2, 2], (3, 1.7), ("open", 3), 1.7, False),
        ([1, 2, 2, 2], (2, 1.7), ("open", 3), None, False),  # A release has come since.
        ([1, 2, 2, 2], (2, 1.0), ("gone", 2), None, True),
        ([1, 2, 2, 1], (3, 1.7), ("open", 3), 1.7, False),  # The low value was luck.
        ([1, 2, 2, 1], (2, 1.7), ("looks fixed", 3), None, False),
        ([1, 2, 1, 1], (3, 0.6), ("looks fixed", 2), None, True),
        ([1, 1.3, 1.3], (2, 1.2), ("open", 2), None, False),  # Not half of the way back.
    ],
)
def test_a_paired_follow_up_overrules_stored_timings(values, left, fate, remainder, is_settled):
    history = history_of(values, "run_time", verdicts={1: True}, left=left)
    change = history.regressions()[0]
    assert (change.status, int(change.until.commit)) == fate
    assert (change.remainder and change.remainder.ratio) == remainder
    assert (not history.unsettled()) == is_settled


def test_noise_is_not_creep_and_a_trend_under_it_is():
    def creeps(growth, seed):
        noise = random.Random(seed)
        values = [growth**i * noise.lognormvariate(0, 0.04) for i in range(30)]
        return [c for c in history_of(values, "run_time").regressions() if c.shape == "creep"]

    assert not any(creeps(1, seed) for seed in range(100))
    found = [creeps(1.02, seed) for seed in range(100)]
    assert sum(map(bool, found)) >= 90
    assert {evidence_for(change.start) for each in found for change in each} == {"not confirmed"}


@given(st.lists(st.integers(50, 400), min_size=2, max_size=25))
def test_every_change_meets_the_threshold_and_no_rise_goes_unlisted(values):
    threshold = METRICS["hlo_chars"].threshold(same_jaxlib=False)
    changes = told(values)
    for start, end, _, status, until in changes:
        assert threshold.is_met(values[start], values[end])
        assert (status is not None) == (values[end] > values[start])
        if status == "fixed":
            assert until > end and values[until] < 1.5 * values[start]
        if status == "open":
            assert until == len(values) - 1 and min(values[end:]) > values[start]
    if values[-1] >= 1.5 * values[0]:
        assert any(status for *_, status, _ in changes)


def test_a_first_calls_phase_is_the_one_that_grew_most():
    def phase(*rows):
        return timeline_of(rows).phase_of(rows[0].history.steps()[0], rows[0])

    whole = row_of("whole", "first_call_time", [1.4, 4])
    early = [row_of(name, name, [0.3, 0.3]) for name in ("trace_time", "lower_time")]
    assert phase(whole, *early, row_of("c", "compile_time", [0.4, 3])) == "compile"
    assert phase(whole, row_of("c", "compile_time", [0.4, math.nan])) is None
    assert phase(row_of("warm", "run_time", [1, 2])) == "run"


@given(st.integers(1, 10**7), st.integers(1, 10**7), st.integers(0, 2 * 10**7))
def test_a_regression_is_over_short_of_a_step_and_half_of_the_way_back(usual, rise, now):
    threshold = METRICS["temp_bytes"].threshold(same_jaxlib=False)
    is_back = now <= usual or (now <= usual + rise / 2 and not threshold.is_met(usual, now))
    assert is_over((usual, usual + rise), now, Tolerance.short_of(threshold)) == is_back
