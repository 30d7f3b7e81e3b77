"""Which differences between two results count."""

import base64
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwatch.probe.arrays import difference, other_update
from jaxwatch.probe.measuring.instruments import outputs
from jaxwatch.probe.measuring.instruments.timing import with_rare_costs

FLOAT32, BFLOAT16 = 2.0**-23, 2.0**-7


def encoded(values, epsilon=FLOAT32):
    array = np.asarray(values, "<f4" if epsilon else "<i8")
    stored = {"stored_as": array.dtype.str, "values": base64.b64encode(array.tobytes()).decode()}
    return [
        {
            "name": "",
            "dtype": "any",
            "shape": array.shape,
            "epsilon": epsilon,
            "stride": 1,
            **stored,
        }
    ]


@given(st.integers(-30, 30), st.integers(1, 500), st.sampled_from([FLOAT32, BFLOAT16]), st.data())
def test_at_any_scale_rounding_passes_and_one_wrong_value_is_found(exponent, size, epsilon, data):
    old = np.linspace(1, 2, size) * 10.0**exponent
    new, place = old * (1 + epsilon), data.draw(st.integers(0, size - 1))
    assert difference(encoded(old, epsilon), encoded(new, epsilon)) is None
    new[place] *= 1.13
    found = difference(encoded(old, epsilon), encoded(new, epsilon))
    assert f"at [{place}]" in found and found.endswith(f"differ: 1 of {size}")


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ([1, 1, 1e-9], [1, 1, -1e-9], False),  # What is left of a cancellation.
        ([1e9, 1, 1], [1e9, 1, 2], True),  # One large value hides nothing.
        ([0, 0, 2e-8], [0, 0, 1e-6], True),
        ([np.nan, np.inf], [np.nan, np.inf], False),
        ([np.inf], [-np.inf], True),
    ],
)
def test_a_value_is_judged_by_its_own_size_and_the_typical_one(old, new, differs):
    assert bool(difference(encoded(old), encoded(new))) == differs


def test_a_tolerance_applies_to_floats_alone_and_an_infinite_one_to_all():
    assert difference(encoded([1.0]), encoded([1.2]), 0.3) is None
    integers = encoded([2**60], 0), encoded([2**60 + 1], 0)
    assert str(2**60 + 1) in difference(*integers, 0.3)
    assert difference(*integers, math.inf) is None


def test_a_sample_meets_every_column_and_a_small_array_is_whole(monkeypatch):
    monkeypatch.setattr(outputs, "MAX_VALUES", 12_000)
    before = {"points": np.ones((11_000, 3), "f"), "metrics": np.ones(3, "f")}
    for name in before:
        after = {**before, name: before[name] * np.array([1, -1, 1], "f")}
        assert name in difference(outputs.encode(before), outputs.encode(after))


def test_a_text_in_a_result_is_compared():
    old, new = ({"n": 4, "status": word} for word in ("converged", "diverged"))
    assert outputs.digest(old) != outputs.digest(new)
    assert difference(outputs.encode(old), outputs.encode(old)) is None
    words = difference(outputs.encode(old), outputs.encode(new))
    assert words == "the text['status'] is 'diverged', and was 'converged'"


@given(st.integers(0, 1000), st.sampled_from([1e-4, 3e-4, 1e-3]))
def test_a_small_step_the_wrong_way_is_a_change_and_its_rounding_is_none(seed, rate):
    weights, gradient, noise = np.random.default_rng(seed).normal(size=(3, 50)).astype("f")
    start, right = encoded(weights), encoded(weights - rate * gradient)
    assert "differs by 200%" in other_update(start, right, encoded(weights + rate * gradient))
    rounded = (weights - rate * gradient * (1 + 1e-3 * noise)) * (1 + 2 * FLOAT32 * noise)
    assert other_update(start, right, encoded(rounded)) is None


def test_a_cost_in_every_tenth_call_counts_and_waiting_for_a_core_does_not():
    turns = [[1e-5] * 9 + [5e-3]] * 16
    assert with_rare_costs(1e-5, turns, waited=0) == pytest.approx(5.09e-4)
    assert with_rare_costs(1e-5, turns, waited=16 * 5e-3) == 1e-5
    assert with_rare_costs(1e-5, [[1e-5] * 10] * 15 + [[1e-5, 0.05]], waited=0) == 1e-5
