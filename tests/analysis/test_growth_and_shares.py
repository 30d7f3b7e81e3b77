"""Growth, and the releases to avoid."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import paired, release, series_of

from jaxwatch.analysis import growth
from jaxwatch.analysis.avoid import to_avoid
from jaxwatch.investigate.answer import Answer
from jaxwatch.metrics import METRICS

SIZES = [2**k for k in range(4, 14)]


@given(st.integers(1, 3), st.integers(), st.floats(0, 1))
def test_the_order_of_growth_shows_through_noise_and_a_fixed_cost(power, seed, overhead):
    noise = random.Random(seed)
    times = {n: (overhead * 100**power + n**power) * noise.uniform(0.9, 1.1) for n in SIZES}
    assert growth.order_of(growth.exponent(METRICS["run_time"], times)) == growth.order_of(power)


def test_the_compilers_own_memory_is_no_part_of_the_growth():
    assert growth.exponent(METRICS["peak_rss_bytes"], {n: 50e6 + n for n in SIZES}) is None
    linear = growth.exponent(METRICS["peak_rss_bytes"], {n: 50e6 + 8000 * n for n in SIZES})
    assert linear == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("values", "spans"),
    [
        ([1, 30, 30, 1.6, 900, 1], [("1", "2", False), ("4", "4", False)]),
        ([1, 100, 20, 20, 1], [("1", "3", False)]),
        ([1, 30, 150, 30, 30], [("1", "4", True), ("2", "2", False)]),
        ([1, 1.5, 1.5], []),
        ([1, 3, 1.5, 1.5], [("1", "1", False)]),
        ([1, 47, 2.3, 2.3], [("1", "1", False)]),
        ([1, 2, 1.7, 1.4, 1.2], [("1", "3", False)]),
    ],
)
def test_a_doubled_cost_is_to_be_avoided_until_it_is_undone(values, spans):
    answer = Answer("history", [release(i) for i in range(len(values))])
    compared = [
        paired(series_of("run_time"), *answer.builds[i : i + 2], *pair)
        for i, pair in enumerate(itertools.pairwise(values))
    ]
    found = to_avoid(answer.builds, [each for each in compared if each.is_step], compared)
    assert [
        (r.start.head.commit, answer.last_with(r).commit, r.status == "open") for r in found
    ] == spans
