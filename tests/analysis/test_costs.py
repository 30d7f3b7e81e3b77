"""The ranked difference of two profiles, and what is read from XLA's own texts."""

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwatch.analysis import costs
from jaxwatch.analysis.hlo_places import Places, temporary_buffers

STACKS = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=4, unique=True).map(tuple)
PROFILES = st.dictionaries(STACKS, st.integers(1, 100), min_size=1, max_size=8).map(costs.Profile)


def ranked(old, new, called=()):
    old = costs.summed(((stack.split(), cost) for stack, cost in old.items()), called)
    new = costs.summed((stack.split(), cost) for stack, cost in new.items())
    found = costs.ranked(old, new, new.total - old.total, "seconds")
    return [(each.name, each.before, each.after) for each in found]


def test_a_new_caller_goes_before_the_leaves_that_it_calls():
    old = {"main trace": 10, "main trace sort": 1}
    new = old | {"main trace check sort": 20, "main trace check hash": 10}
    assert ranked(old, new) == [("check", 0, 30)]


def test_a_leaf_that_got_slower_goes_before_its_callers():
    old = {"main trace": 10, "main trace sort": 1, "main lower": 5}
    assert ranked(old, old | {"main trace sort": 31}) == [("sort", 1, 31)]


def test_a_caller_that_holds_a_little_more_does_not_hide_the_place():
    old = {"main trace": 2, "main trace sort": 1}
    new = {"main trace": 9, "main trace sort": 194}
    assert ranked(old, new) == [("sort", 1, 194)]


def test_a_renamed_caller_is_not_taken_for_new_work():
    old = {"main outer work": 50, "main hash": 1}
    new = {"main renamed work": 50, "main hash": 21}
    assert ranked(old, new) == [("hash", 1, 21)]


def test_two_places_are_listed_by_their_rise():
    old = {"main a": 10, "main b": 10, "main c": 200}
    assert ranked(old, old | {"main a": 30, "main b": 60}) == [("b", 10, 60), ("a", 10, 30)]


@given(PROFILES)
def test_a_profile_against_itself_explains_nothing(profile):
    assert costs.ranked(profile, profile, 1.0, "seconds") == []


@given(PROFILES, PROFILES)
def test_no_cost_counts_twice_and_the_largest_is_first(old, new):
    found = costs.ranked(old, new, max(new.total - old.total, 1), "seconds")
    rises = [each.after - each.before for each in found]
    assert rises == sorted(rises, reverse=True) and all(rise > 0 for rise in rises)
    assert sum(each.after for each in found) <= new.total


@given(PROFILES)
def test_a_flame_graph_closes_what_it_opens_and_lasts_as_long_as_the_profile(profile):
    events, open_ones = costs.as_trace(profile, "calls")["traceEvents"], []
    for event in events:
        if event["ph"] == "B":
            open_ones.append(event["name"])
        else:
            assert open_ones.pop() == event["name"]
    assert not open_ones and events[-1]["ts"] == pytest.approx(profile.total)


def test_an_instruction_from_inside_a_library_gets_the_users_line():
    library = {"jnp": jnp}
    exec(compile("def wave(x):\n return jnp.sin(x)", "/site-packages/a.py", "exec"), library)
    exec(compile("def own(x):\n y = x.T\n return wave(y)", "/home/mine.py", "exec"), library)
    text = jax.jit(library["own"]).lower(jnp.ones(4)).compile().as_text()
    root = text.rpartition("ROOT %")[2].partition(" ")[0]
    assert Places(text).of(root) == "mine.py:3"


def test_buffers_that_share_a_space_count_once():
    assignment = (
        "allocation 0: size 99, parameter 0:\n"
        " value: <1 x @0> (size=99,offset=0): f32[9]{0}\n"
        "allocation 1: size 48, preallocated-temp:\n"
        " value: <2 small.1 @0> (size=16,offset=0): f32[4]{0}\n"
        " value: <3 large.2 @0> (size=32,offset=0): f32[8]{0}\n"
        " value: <4 beside @0> (size=24,offset=24): f32[6]{0}\n"
    )
    found = list(temporary_buffers(assignment))
    assert found == [("large.2", "f32[8]", 32), ("beside", "f32[6]", 16)]
