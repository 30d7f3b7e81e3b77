"""The one answer for any two revisions, from what several machines have stored."""

import itertools
import math
import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import chain, link, row_of

from jaxwatch.analysis import partners


def timed(count, links):
    return row_of("s", "run_time", [1] * count, links).levels


def test_a_chain_multiplies_and_its_interval_widens():
    levels = timed(4, chain(2, 1.1, 0.5))
    near, far = levels.between(0, 2), levels.between(0, 3)
    assert (near.ratio, near.verdict, near.evidence) == (pytest.approx(2.2), "regression", "chain")
    assert (far.ratio, far.verdict) == (pytest.approx(1.1), "unchanged")
    assert far.interval[1] / far.interval[0] > near.interval[1] / near.interval[0] > 1


def test_a_direct_pair_decides_and_pulls_the_revisions_around_it():
    levels = timed(5, [*chain(1.1, 1.1, 1.1, 1.1), link(0, 4, 1.0)])
    assert (levels.between(0, 4).ratio, levels.between(0, 4).evidence) == (1.0, "pairs")
    assert 1.0 < levels.between(0, 3).ratio < 1.1


def test_repetitions_are_pooled():
    found = timed(2, [link(0, 1, 1.9, taken_at=1), link(0, 1, 2.1, taken_at=2)]).between(0, 1)
    assert (found.ratio, found.pairs) == (pytest.approx(2, abs=0.02), 24)


@pytest.mark.parametrize("metric", ["run_time", "hlo_chars"])
def test_values_of_two_machines_are_never_compared(metric):
    row = row_of("s", metric, [100, 100], other={2: 900})
    assert (row.levels.between(1, 2).ratio, row.history.changes()) == (None, [])
    assert row.levels.is_on_scale.tolist() == [True, True, False]


@pytest.mark.parametrize("metric", ["run_time", "hlo_chars"])
@pytest.mark.parametrize(("ratio", "verdict"), [(1, "unchanged"), (3, "regression")])
def test_a_pair_joins_another_machine_by_its_ratio_alone(metric, ratio, verdict):
    links = [link(0, 1, 1, before=100), link(1, 2, ratio, hardware="B", before=900)]
    levels = row_of("s", metric, [100, 100], links, other={2: 900 * ratio}).levels
    assert levels.values.tolist() == pytest.approx([100, 100, 100 * ratio])
    assert (levels.between(0, 2).ratio, levels.between(0, 2).verdict) == (
        pytest.approx(ratio),
        verdict,
    )


def test_an_unsteady_machines_exact_values_make_no_step():
    assert row_of("s", "hlo_chars", [100, 900]).history.regressions()
    assert not row_of("s", "hlo_chars", [100, 900], unsteady=["box"]).history.changes()
    paired = row_of("s", "hlo_chars", [100, 900], [link(0, 1, 1, before=900)], unsteady=["box"])
    assert paired.levels.between(0, 1).verdict == "unchanged"


def test_a_change_that_only_some_hardware_has_stays_and_is_a_finding():
    levels = timed(2, [link(0, 1, 3.0, hardware="A"), link(0, 1, 1.0, hardware="B")])
    assert (levels.between(0, 1).ratio, levels.between(0, 1).hardware) == (3.0, "A")
    assert [found.ratios for found in levels.disagreements()] == [pytest.approx({"A": 3, "B": 1})]
    assert not list(timed(2, [link(0, 1, 3.0), link(0, 1, 2.8, hardware="B")]).disagreements())

    exact = row_of("s", "hlo_chars", [100, 300], other=[110, 110]).levels
    assert [found.ratios for found in exact.disagreements()] == [{"box": 3, "other": 1}]


@pytest.mark.parametrize("hardware", ["C", "A"])
@pytest.mark.parametrize("edge", [(0, 1), (1, 2), (2, 3)])
def test_one_false_improvement_erases_no_regression_that_two_machines_confirmed(edge, hardware):
    links = [*chain(15, 1, 1), *chain(15, 1, 1, hardware="B"), link(3, 4, 1, hardware="D")]
    row = row_of("s", "run_time", [1] * 5, [*links, link(*edge, 0.05, hardware=hardware)])
    (found,) = row.history.regressions()
    assert (found.status, found.mended) == ("open", None)
    assert (found.start.ratio, found.left.ratio) == pytest.approx((15, 15))
    assert hardware == "A" or (str(edge[0]), str(edge[1])) in [
        (each.base.commit, each.head.commit) for each in row.levels.disagreements()
    ]


def test_nor_does_one_false_anchor_but_a_repeated_improvement_counts():
    def status(*others):
        links = [*chain(15, 1, 1), *chain(15, 1, 1, hardware="B"), *others]
        return row_of("s", "run_time", [1] * 4, links).history.regressions()[0].status

    assert status(link(0, 3, 0.75, hardware="C")) == "open"
    assert status(*(link(1, 2, 0.05, hardware="C", taken_at=n) for n in (1, 2))) == "fixed"


@given(st.sampled_from([0.01, 0.05, 0.5, 1]), st.sampled_from(["run_time", "hlo_chars"]))
def test_a_rise_on_some_hardware_counts_whatever_other_hardware_gains(drop, metric):
    links = [link(0, 1, 3, before=100), link(0, 1, drop, hardware="B", before=100)]
    assert row_of("s", metric, [100, 300], links).levels.between(0, 1).ratio == 3


def test_an_anchor_on_other_hardware_that_contradicts_the_chain_makes_no_step_in_it():
    row = row_of("s", "run_time", [1] * 5, [*chain(1, 1, 1, 1), link(0, 4, 5, hardware="B")])
    assert row.history.differences() == []
    assert row.levels.between(1, 3).verdict != "regression"
    assert [(each.base.commit, each.head.commit) for each in row.levels.disagreements()] == [
        ("0", "4")
    ]


def test_values_of_zero_and_below_are_taken():
    links = [link(0, 1, 1, before=0.0), link(1, 2, 1, before=-5.0)]
    row = row_of("s", "peak_rss_bytes", [0, 0, -5], links)
    assert row.levels.between(0, 1).verdict == "unchanged" and not row.history.regressions()


@given(st.lists(st.sampled_from([0.1, 0.9, 1, 1.2, 7]), min_size=2, max_size=9), st.randoms())
def test_consistent_ratios_are_recovered_whichever_pairs_were_taken(ratios, draw):
    truth = list(itertools.accumulate(ratios, lambda a, b: a * b, initial=1))
    edges = {(draw.randrange(high), high) for high in range(1, len(truth))}
    edges |= {tuple(sorted(draw.sample(range(len(truth)), 2))) for _ in range(3)}
    levels = timed(len(truth), [link(a, b, truth[b] / truth[a]) for a, b in edges])
    for low, high in itertools.combinations(range(len(truth)), 2):
        assert levels.between(low, high).ratio == pytest.approx(truth[high] / truth[low])


def recorded_in_order(places, seed):
    """The links that `asv run` takes of an unchanging series, with noise."""
    noise, recorded, links = random.Random(seed), [], []
    for place in places:
        far = partners.anchor(recorded, place, f"workload {seed}")
        for other in [*partners.neighbours(recorded, place), *[far] * (far is not None)]:
            links.append(link(*sorted((place, other)), noise.lognormvariate(0, 0.03), 0.03))
        recorded = sorted([*recorded, place])
    return timed(len(recorded), links)


@pytest.mark.parametrize("places", [range(200), range(199, -1, -1)])
def test_anchors_keep_errors_from_piling_up_and_the_interval_holds_the_truth(places):
    found = [recorded_in_order(places, seed).between(3, 197) for seed in range(30)]
    # Without anchors it would be 0.03 * sqrt(194), or 0.42.
    assert statistics.pstdev(math.log(each.ratio) for each in found) < 0.12
    assert sum(each.interval[0] < 1 < each.interval[1] for each in found) >= 27
    assert not any(each.is_step for each in found)


@pytest.mark.parametrize(
    ("recorded", "wanted"),
    [([], []), ([1, 2], [2]), ([7, 8], [7]), ([1, 2, 8], [2, 8]), ([2, 5, 8], [2]), ([5, 8], [8])],
)
def test_a_revision_is_compared_with_the_one_before_and_a_new_one_with_both(recorded, wanted):
    assert partners.neighbours(recorded, 5) == wanted
