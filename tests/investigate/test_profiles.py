"""Profiles that rise by more than was measured, which real JAX does only now and then."""

from types import SimpleNamespace

import pytest
from made_up import paired, release, series_of

from jaxwatch.investigate.advice.profiles import Profiler
from jaxwatch.model import Workload
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.subjects import CaseFile


@pytest.mark.parametrize(
    ("metric", "expected"), [("python_calls", (100, 1100)), ("lower_time", (90, 990))]
)
def test_sampled_times_are_scaled_to_the_measured_rise_and_counts_are_not(metric, expected):
    base, head, series = release(1), release(2), series_of(metric)
    runner = SimpleNamespace(
        measure=lambda _, build: [
            Outcome({"stacks": [(["trace"], 100 if build is base else 1100)]})
        ]
    )
    profiler = Profiler(runner, Workload("case", CaseFile("case.py"), (series,), timeout=1))
    (cost,) = profiler.explain(paired(series, base, head, 100, 1000)).costs
    assert (cost.before, cost.after) == pytest.approx(expected)
