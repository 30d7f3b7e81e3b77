"""Everything that differs for a case between two builds: whether it runs, its costs, its result."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate import failures
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import Comparer, Interrupted
from jaxwatch.investigate.programs import with_programs
from jaxwatch.investigate.results import compare_results
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.seconds import seconds_of
from jaxwatch.metrics import STATUS
from jaxwatch.model import Build, Comparison, Workload
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import Task

log = logging.getLogger(__name__)


def compare_cases(
    runner: Runner, workloads: Sequence[Workload], base: Build, head: Build
) -> Answer:
    """Compare two builds on each workload. Causes are found later, by `with_causes`.

    It raises if nothing at all could be compared.
    """
    answer = Answer("compare", [base, head])
    runner.answers.append(answer)
    for workload in workloads:
        log.info("Running %s once on each side", workload.name)
        # First, because it replaces the outcome of a mishap by that of a run which worked.
        change = status_change(runner, workload, base, head)
        outcomes = outcomes_of(runner, workload, base, head)
        answer.changes += filter(None, [change])
        # A first side that fails only now and then still has costs and a result.
        is_flaky = change and change.verdict == "fixed" and change.is_intermittent
        if is_flaky or (not change and all(outcome.ran for outcome in outcomes)):
            compare_working(Comparer(runner, base, head), workload, answer)
            continue
        answer.left_out += [
            NotCompared(f"the costs of {workload.name}", f"on {build.label}, {outcome.reason}")
            for build, outcome in zip((base, head), outcomes, strict=True)
            if not outcome.ran
        ]
        old, new = (Outcome(each.values) for each in outcomes)  # Of the stages that both finished.
        early = [s for s in workload.series if s.metric.name in old.values.keys() & new.values]
        found = [Comparer(runner, base, head).judge(series, old, new) for series in early]
        answer.comparisons += found
        answer.changes += [each for each in found if each.is_step]
    if not (answer.changes or answer.comparisons):
        reasons = (f"{each.what[0].upper()}{each.what[1:]}: {each.why}" for each in answer.left_out)
        raise JaxwatchError("\n".join(["Nothing could be compared.", *reasons]))
    runner.on_verdict(answer)
    return answer


def compare_working(comparer: Comparer, workload: Workload, answer: Answer) -> None:
    """Add to an answer all that differs for a workload that runs on both sides."""
    runner, base, head = comparer.runner, comparer.base, comparer.head
    left_out: list[NotCompared] = []
    if workload.tolerance != math.inf:  # First, because it matters most and costs least.
        result, left_out = compare_results(runner, workload, base, head)
        (answer.changes if result.direction else answer.comparisons).append(result)
    workload, gaps = with_programs(runner, workload, base, head)
    answer.left_out += [each for each in [*gaps, *left_out] if each not in answer.left_out]
    found: list[Comparison] = []
    try:
        found = comparer.compare([workload])
    except Interrupted as interruption:
        found = interruption.found
        raise
    finally:
        _add_costs(runner, workload, found, answer)


def _add_costs(
    runner: Runner, workload: Workload, found: Sequence[Comparison], answer: Answer
) -> None:
    # A CPU has no memory of its own, which goes without saying.
    is_cpu = runner.builds.conditions.backend == "cpu"
    found = [each for each in found if not (is_cpu and each.metric.name == "peak_device_bytes")]
    if seconds := seconds_of(runner, workload, found):
        answer.seconds.append(seconds)
        found = [
            replace(each, series=replace(each.series, makes_the_steps=True))
            if each.series.program == seconds.program
            else each
            for each in found
        ]
    answer.changes += [each for each in found if each.is_step]
    # It ran once, and failed in another kind of run. That is still a failure of the program.
    for late in [each for each in found if each.failure][:1]:
        series = replace(workload.placeholder_series(STATUS), task=late.series.task)
        change = Comparison(series, late.base, late.head, failures.failure_verdict(late.failure))
        answer.changes.append(
            replace(change, reason=late.reason, is_intermittent=late.is_intermittent)
        )
    answer.comparisons += found


def outcomes_of(runner: Runner, workload: Workload, *builds: Build) -> list[Outcome]:
    """Whether a workload runs on each build. A fault of its own file ends the command."""
    outcomes = runner.measure_once(workload, *builds)
    for outcome, build in zip(outcomes, builds, strict=True):
        if outcome.failure == "bad_case":
            raise JaxwatchError(outcome.reason_with_advice(_environment_name(build)))
    return outcomes


def status_change(
    runner: Runner, workload: Workload, base: Build, head: Build
) -> Comparison | None:
    """The change, if a workload runs on only one of two builds."""
    parts = [workload]
    # Tracing a script can hide its failure, so it must run untraced too, here or to be timed.
    if workload.subject.runs_whole and all(s.task is not Task.TIMED_RUN for s in workload.series):
        parts.append(workload.doing(Task.TIMED_RUN))
    for part in parts:
        outcomes = outcomes_of(runner, part, base, head)
        before, after = failures.rerun_failures(runner, part, (base, head), outcomes)
        if (before.ran and after.failure) or (before.failure and after.ran):
            verdict = failures.failure_verdict(after.failure) if after.failure else "fixed"
            failed = after if after.failure else before
            change = Comparison(
                part.placeholder_series(STATUS), base, head, verdict, reason=failed.reason
            )
            return replace(change, is_intermittent=failed.is_intermittent)
    return None


def _environment_name(build: Build) -> str | None:
    return build.label if build.revision.kind == "environment" else None
