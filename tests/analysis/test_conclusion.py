"""The rule for conclusions: what matters most, and when nothing may be called the same."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import release

from jaxwatch.analysis.conclusion import Harm, NotCompared, conclude
from jaxwatch.metrics import RESULT, STATUS, metric_named
from jaxwatch.model import Comparison, Series
from jaxwatch.report.numbers import format_outcome


def change(metric, before=None, after=None, verdict=None, case="case", **series):
    metric, ratio = metric_named(metric), after / before if before else None
    verdict = verdict or (
        "regression" if ratio > 1 else "improvement" if ratio < 1 else "unchanged"
    )
    named = Series(f"{case} {metric.name}", case, metric, metric.unit, **series)
    return Comparison(named, release(1), release(2), verdict, before, after, ratio)


WRONG = change(RESULT.name, verdict="result_changed")
CRASH = change(STATUS.name, verdict="crash")
SLOWER, FASTER = change("compile_time", 1, 4), change("run_time", 0.01, 0.005)
LONGER, SHORTER = change("hlo_chars", 100, 90_000), change("python_calls", 900, 100)
BLINK, BUFFER = change("lower_time", 0.001, 0.02), change("temp_bytes", 1e3, 4e6)
SAME, UNSURE = change("run_time", 1, 1), change("run_time", 1, 3, "unconfirmed")


@given(st.permutations([WRONG, CRASH, SLOWER, FASTER, BUFFER, LONGER, BLINK, SHORTER]))
def test_findings_rank_by_harm_in_whatever_order_they_come(changes):
    expected = [WRONG, CRASH, SLOWER, FASTER, BUFFER, BLINK, LONGER, SHORTER]
    assert conclude(changes).changes == expected
    assert [each.harm for each in conclude(changes).findings][-4:] == [Harm.INDICATOR] * 4


def test_one_program_ranks_by_seconds_and_the_record_by_ratio():
    step = change("run_time", 0.01, 0.013, program="step", calls=10_000)
    helper = change("compile_time", 0.01, 0.5, program="split")
    assert conclude([helper, step]).changes == [step, helper]
    assert conclude([helper, step], across_programs=True).changes == [helper, step]


def test_series_that_say_one_thing_are_one_finding():
    whole = replace(change("first_call_time", 1.1, 4.1), phase="compile")
    sizes = [LONGER, change("stablehlo_chars", 100, 300)]
    elsewhere = change("hlo_chars", 1, 2, case="other")
    found = conclude([whole, SLOWER, *sizes, elsewhere]).findings
    assert [(each.lead, each.alike) for each in found] == [
        (SLOWER, (whole,)),
        (LONGER, (sizes[1],)),
        (elsewhere, ()),
    ]


@pytest.mark.parametrize(
    ("comparisons", "verdict"),
    [
        ([SAME], "same"),
        ([SAME, change("temp_bytes", verdict="skipped")], "same"),
        ([SAME, change("lower_time", 0.001, 0.003, "unconfirmed")], "same"),
        ([SAME, change("run_time", 1, 1.1, "unconfirmed")], "same"),
        (
            [SAME, replace(change("run_time", 1, 1.1, "unconfirmed"), interval=(0.6, 2.1))],
            "unknown",
        ),
        ([], "unknown"),
        ([change("hlo_chars", 1, 1), UNSURE], "unknown"),
        ([change("hlo_chars", 1, 1), change("run_time", verdict="still_failing")], "unknown"),
        ([SHORTER, UNSURE], "unknown"),
        ([FASTER, SHORTER], "better"),
        ([SLOWER, UNSURE], "worse"),
        ([SLOWER, SHORTER], "worse"),
        ([CRASH, FASTER], "worse"),
        ([SLOWER, FASTER], "mixed"),
        ([LONGER, FASTER], "mixed"),
    ],
)
def test_the_verdict(comparisons, verdict):
    assert conclude(comparisons).verdict == verdict


def test_what_was_not_compared_is_listed_with_what_matters_first():
    found = conclude([SAME, UNSURE], [NotCompared("small programs", "too small", matters=False)])
    assert [each.what for each in found.not_compared] == ["case run_time", "small programs"]
    assert found.not_compared[0].why.startswith("it reads 3 times, but too unsteady")


@pytest.mark.parametrize(
    ("ratio", "interval", "label"),
    [
        (0.156, None, "under the threshold"),
        (1.32, (1.25, 1.44), "under the threshold"),
        (1.05, (0.9, 1.2), "unchanged"),
        (1.0, None, "unchanged"),
    ],
)
def test_a_label_never_contradicts_its_number(ratio, interval, label):
    found = replace(change("lower_time", 1, ratio, "unchanged"), interval=interval)
    assert format_outcome(found.verdict, found) == label


def test_a_program_that_ran_a_few_times_leads_the_timing_loop_that_it_makes_up():
    loop = change("run_time", 3e-5, 1.2e-3, program="timeit at a.py, line 2", is_loop=True)
    program = change("run_time", 2e-5, 1e-3, program="ema", calls=6)
    (finding,) = conclude([loop, program]).findings
    assert (finding.lead, finding.harm) == (program, Harm.FELT)
