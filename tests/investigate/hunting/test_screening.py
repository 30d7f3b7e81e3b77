"""The cheap look at many programs on real JAX, and the judging of what it gives."""

import math
import random
import sys
from types import SimpleNamespace

import pytest
from projects import ROOT

from jaxwatch.investigate.hunting import glances
from jaxwatch.investigate.hunting.generator.source import source_of
from jaxwatch.investigate.hunting.glances import Glance
from jaxwatch.investigate.hunting.screening import looks_at
from jaxwatch.investigate.hunting.shares import shares_of
from jaxwatch.investigate.hunting.suspects import Suspect, in_order
from jaxwatch.probe.caller.client import Probe, measure_in_turns
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.store.hunts import Context, Recipe

LOOP = source_of(Recipe(("tanh",), (3,), "float32", (Context("scan", 4),)))
WIDE = source_of(Recipe(("sum",), (2, 3), "float64"))
NARROW = "import numpy as np\ndef build(): return (lambda x: -x), (np.ones(2),)"


@pytest.fixture
def look():
    """Screens texts on this Python's own JAX."""
    with Probe(Interpreter(sys.executable, (str(ROOT),))) as probe:
        runner = SimpleNamespace(
            measure=lambda workload, _: measure_in_turns([(probe, workload.job)], workload.timeout)
        )
        yield lambda *texts: [only for (only,) in looks_at(runner, texts, [None])]


@pytest.mark.slow
def test_each_program_of_a_batch_has_its_own_values_types_and_exception(look):
    wide, broken, narrow, loop = look(WIDE, "raise ValueError('planted')", NARROW, LOOP)
    assert broken == {"failure": "ValueError: planted"}
    assert wide["epsilon"] < 1e-15 < narrow["epsilon"]  # One program's x64 is not the next one's.
    assert narrow["result"][:2] == [-1, -1] and narrow["primitives"] == ["neg"]
    assert {"scan", "tanh"} <= set(loop["primitives"])
    assert loop["run_time"] > 0 and loop["compile_time"] > 0 and loop["temp_bytes"] >= 0


@pytest.mark.long
def test_a_crash_and_a_hang_cost_only_their_own_programs(look):
    first, crash, hang, last = look(LOOP, "import os; os.abort()", "while True: pass", NARROW)
    assert "SIGABRT" in crash["failure"] and "SIGALRM" in hang["failure"]
    assert "tanh" in first["primitives"] and last["primitives"] == ["neg"]


def test_a_changed_result_is_told_from_rounding_and_from_bad_conditioning():
    exact, off = [1.0, 2.0, 3.0], lambda by: [1.0, 2.0, 3.0 + by]
    assert not glances.is_beyond_rounding(exact, off(1e-5), epsilon=1e-7)
    assert glances.is_beyond_rounding(exact, off(0.1), epsilon=1e-7)
    assert glances.is_beyond_rounding(exact, off(math.nan), epsilon=1e-7)
    assert not glances.is_beyond_rounding(off(math.nan), off(math.nan), epsilon=1e-7)
    assert not glances.is_beyond_rounding([0.0], [1e-8], epsilon=1e-7)
    assert glances.by_reference(off(1e-7), off(0.1), exact, off(1e-6)) == "changed"
    # A few roundings of the input move it as far, or else the base is no better.
    assert glances.by_reference(off(1e-7), off(0.1), exact, off(0.05)) == "badly conditioned"
    assert glances.by_reference(off(-0.1), off(0.1), exact, off(1e-6)) == "badly conditioned"


def test_what_is_mostly_dispatch_or_fails_on_the_base_does_not_stand_out():
    assert Glance({"run_time": (5e-6, 15e-6)}).worse == []
    assert Glance({"run_time": (50e-6, 150e-6), "temp_bytes": (0, 4e6)}).worse == [
        "run_time",
        "temp_bytes",
    ]
    assert Glance(failures=("", "SIGSEGV")).worse == ["status"]
    assert Glance(failures=("TypeError", "TypeError")).worse == []


def test_the_intervals_of_the_shares_hold_the_truth():
    chance, covered = random.Random(0), 0
    for _ in range(40):
        ratios = [5 if chance.random() < 0.1 else chance.uniform(0.75, 1.2) for _ in range(100)]
        shares = shares_of([Glance({"run_time": (1.0, ratio)}) for ratio in ratios])["run_time"]
        assert shares.worse.value == ratios.count(5) / 100 and shares.better.value == 0
        estimates = (shares.worse.interval, 0.1), (shares.typical.interval, 1.0)
        covered += sum(low <= truth <= high for (low, high), truth in estimates)
    assert covered >= 0.9 * 80


def test_a_short_compilation_stands_out_and_waits_behind_what_is_felt():
    costs = [
        ("compile_time", 0.02, 0.1),
        ("run_time", 1e-4, 3e-4),
        ("temp_bytes", 0, 2e6),
        ("compile_time", 0.1, 0.4),
    ]
    found = [
        Suspect(Recipe(("tanh",), (size,), "float32"), metric, Glance({metric: (before, after)}))
        for size, (metric, before, after) in enumerate(costs, start=1)
    ]
    assert [each.glance.worse for each in found] == [[metric] for metric, _, _ in costs]
    assert in_order(found)[0].recipe == found[3].recipe
    assert in_order(found)[1].recipe == found[1].recipe
