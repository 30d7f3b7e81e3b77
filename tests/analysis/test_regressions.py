"""What the site calls open, fixed, a spike or creep."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import chain, link, row_of, timeline_of

from jaxwatch.analysis.regressions import recovery
from jaxwatch.metrics import METRICS
from jaxwatch.model import Cause


def told(values, metric="hlo_chars", links=()):
    """Each change: its ends, shape, status, and where that status holds."""
    return [
        (
            int(change.base.commit),
            int(change.head.commit),
            *((r.shape, r.status, int(r.until.commit)) if r else ("step", None, None)),
        )
        for change, r in row_of("s", metric, values, links).history.changes()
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
    ("values", "links", "fate"),
    [
        ([1, 2, 2, 1], chain(2, 1, 0.5), ("fixed", 3)),
        ([1, 2, 2, 1], chain(2, None, 0.5), ("fixed", 3)),
        ([1, 2, 2, 1], chain(2), ("open", 1)),  # A low value without pairs may be luck.
        ([1, 9, 1, 9], chain(9), ("open", 1)),
        ([1, 2, 1, 1], chain(2, 1, 1), ("open", 3)),  # Pairs did not see the drop.
        ([1, 2, 2], chain(1.05, 1), None),
        ([1, 2, 2, 2, 2], chain(2, 0.84, 0.84, 0.84), ("fixed", 4)),  # It crept back.
        ([1, 2, 2, 2], [*chain(2), link(0, 3, 1.7)], ("open", 3)),
        ([1, 2, 2, 2], [*chain(2), link(0, 2, 1.0)], ("fixed", 2)),
        ([1, 1.3, 1.3], [*chain(1.3), link(0, 2, 1.2)], ("open", 2)),  # Not half of the way back.
    ],
)
def test_only_pairs_begin_and_end_a_timed_regression(values, links, fate):
    found = row_of("s", "run_time", values, links).history.regressions()
    assert [(each.status, int(each.until.commit)) for each in found[:1]] == [fate] * bool(fate)


def test_what_is_left_and_what_removed_most_of_it():
    (found,) = row_of("s", "run_time", [1] * 5, chain(40, 0.7, 0.1, 1)).history.regressions()
    assert (found.status, found.mended.head.commit) == ("open", "3")
    assert (found.left.ratio, found.left.evidence) == (pytest.approx(2.8), "chain")


def test_what_no_pair_shows_is_left_as_a_question():
    def questions(links):
        history = row_of("s", "run_time", [1, 2, 2, 2], links).history
        return [(each.base.commit, each.head.commit) for each in history.open_questions()]

    assert questions(chain(2)) == questions(chain(1.15, 1.15, 1.15)) == [("0", "3")]
    assert questions(chain(2, 1, 1)) == questions([*chain(2), link(0, 3, 2)]) == []


def test_noise_is_not_creep_and_a_trend_under_it_is():
    def creeps(growth, seed):
        noise = random.Random(seed)
        ratios = [growth * noise.lognormvariate(0, 0.025) for _ in range(30)]
        return row_of("s", "run_time", [1] * 31, chain(*ratios)).history.regressions()

    assert not any(creeps(1, seed) for seed in range(50))
    found = [creeps(1.04, seed) for seed in range(50)]
    assert sum(map(bool, found)) >= 45
    assert {(each.shape, each.start.verdict) for own in found for each in own} == {
        ("creep", "regression")
    }


def test_a_direct_pair_overrules_creep_that_a_chain_made_up():
    assert told([1] * 7, "run_time", chain(*[1.1] * 6)) == [(0, 6, "creep", "open", 6)]
    assert told([1] * 7, "run_time", [*chain(*[1.1] * 6), link(0, 6, 1.02)]) == []


def grouping(*rows):
    groups = timeline_of(rows).regressions()
    return [[(c.start.series.name, c.start.head.commit) for c in g.cases] for g in groups]


def test_series_that_moved_at_one_revision_for_one_cause_are_one_regression():
    def row(name, layer, *ratios):
        return row_of(name, "run_time", [1] * 4, chain(*ratios, cause=Cause(layer, "Seen.")))

    assert grouping(
        row("mended", "jaxlib", 90, 1 / 90, 1),
        row("mostly mended", "jaxlib", 40, 0.05, 1),
        row("lasting", "jaxlib", 3, 1, 1),
        row("other cause", "jax", 1.5, 1, 9),
    ) == [
        [("other cause", "3")],
        [("lasting", "1"), ("mostly mended", "1"), ("mended", "1")],
        [("other cause", "1")],  # What came at 3 is not counted twice.
    ]


@pytest.mark.parametrize(
    ("base", "layer", "count"), [(1, "jaxlib", 1), (1, "unknown", 2), (0, "jaxlib", 2)]
)
def test_two_benchmarks_are_one_regression_only_for_one_revision_and_layer(base, layer, count):
    def row(name, workload):
        links = [link(base, 2, 3, cause=Cause(layer, "Seen."))]
        return row_of(name, "run_time", {base: 1, 2: 3}, links, workload=workload)

    steady = row_of("steady", "hlo_chars", [1, 1, 1])
    assert len(grouping(steady, row("a1", "a(1)"), row("a2", "a(2)"), row("b", "b"))) == count


def test_two_families_of_a_hunt_stay_two_regressions():
    def row(name, workload, ratio):
        links = chain(ratio, cause=Cause("jaxlib", "Seen."))
        return row_of(name, "run_time", [1, 1], links, workload=workload)

    rows = row("power", "found.power", 6), row("lu", "found.lu", 3), row("rnn", "rnn", 2)
    assert grouping(*rows) == [[("power", "1")], [("lu", "1")], [("rnn", "1")]]


def test_creep_without_a_cause_ranks_after_a_smaller_step():
    creep = row_of("creep", "run_time", [1] * 7, [*chain(*[1.2] * 6), link(0, 6, 3)])
    step = row_of("step", "run_time", [1, 1.5], chain(1.5))
    assert grouping(creep, step) == [[("step", "1")], [("creep", "6")]]


@pytest.mark.parametrize(("remainder", "status"), [(1, "fixed"), (1.6, "open")])
def test_a_remainder_that_no_processor_has_keeps_nothing_open(remainder, status):
    """The third processor has the largest rise, and was not asked about the fall."""
    links = [*chain(3000, remainder / 3000), *chain(3900, 1 / 3900, hardware="B")]
    links += [link(0, 1, 9000, hardware="C")] * 2
    row = row_of("s", "run_time", [1] * 3, links)
    left = row.levels.between(0, 2)
    assert left.verdict == "unconfirmed" and left.ratio > 1.5
    assert [each.status for each in row.history.regressions()] == [status]
    assert [(c.base.commit, c.head.commit) for c in row.history.open_questions()] == [("0", "2")]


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
        return timeline_of(rows).phase_of(rows[0].history.differences()[0], rows[0])

    whole = row_of("whole", "first_call_time", [1.4, 4])
    early = [row_of(name, name, [0.3, 0.3]) for name in ("trace_time", "lower_time")]
    assert phase(whole, *early, row_of("c", "compile_time", [0.4, 3])) == "compile"
    assert phase(whole, row_of("c", "compile_time", [0.4, math.nan])) is None
    assert phase(row_of("warm", "run_time", [1, 2])) == "run"


@given(st.integers(1, 10**7), st.integers(1, 10**7), st.integers(0, 2 * 10**7))
def test_a_regression_is_fixed_short_of_a_step_and_half_of_the_way_back(usual, rise, now):
    threshold = METRICS["temp_bytes"].threshold(same_jaxlib=False)
    is_back = now <= usual or (now <= usual + rise / 2 and not threshold.is_met(usual, now))
    found = recovery((usual, usual + rise), (usual, now), threshold)
    assert (found == "fixed") == is_back
    assert recovery((usual, usual + rise), (8 * usual, 8 * now), threshold) == found


@pytest.mark.parametrize(
    ("rise", "now", "expected"),
    [
        ((1, 40), 1.2, "fixed"),
        ((1, 40), 1.89, "mostly fixed"),
        ((1, 40), 10, "open"),
        ((1, 2.2), 1.89, "open"),
        ((1, 1.3), 1.2, "open"),
        ((0, 7), 0, "fixed"),
        ((0, 7), 1, "open"),
    ],
)
def test_a_fix_that_leaves_a_step_is_at_best_mostly_one(rise, now, expected):
    threshold = METRICS["run_time"].threshold(same_jaxlib=False)
    assert recovery(rise, (rise[0], now), threshold) == expected
