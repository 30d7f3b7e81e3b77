"""Everything that differs for a case between two builds: whether it runs, its costs, its result."""

from collections.abc import Sequence

from jaxwatch.analysis import results
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RESULT, STATUS, Metric
from jaxwatch.model import FAILURES, Build, Comparison, Series, Verdict, Workload
from jaxwatch.probe.client import Outcome, ProbeFailure

UNREPEATABLE = "differs from run to run, so it cannot be compared"


def compare_cases(
    runner: Runner, workloads: Sequence[Workload], base: Build, head: Build
) -> Answer:
    """The changes between two builds, without causes. Raises if nothing could be compared."""
    answer = Answer("compare", [base, head])
    any_compared = False
    for workload in workloads:
        outcomes = outcomes_of(runner, workload, base, head)
        if change := status_change(runner, workload, base, head):
            answer.changes.append(change)
        elif all(isinstance(outcome, dict) for outcome in outcomes):
            compare_working(Comparer(runner, base, head), workload, answer)
            any_compared = True
        else:
            answer.notes += [
                f"{workload.name} does not run on {build.label}: {outcome}"
                for build, outcome in zip((base, head), outcomes, strict=True)
                if not isinstance(outcome, dict)
            ]
    if not (answer.changes or any_compared):
        raise JaxwatchError("\n".join(["Nothing could be compared.", *answer.notes]))
    return answer


def compare_working(comparer: Comparer, workload: Workload, answer: Answer) -> None:
    """Adds to an answer, for a workload that runs on both sides."""
    base, head, found = comparer.base, comparer.head, comparer.compare([workload])
    answer.comparisons += [c for c in found if c.before is not None or c.after is not None]
    answer.changes += [c for c in found if c.is_step]
    # It ran once, and failed when it was timed.
    for late in [c for c in found if c.verdict in FAILURES][:1]:
        verdict = failure_verdict(late.verdict)
        answer.changes.append(Comparison(late.series, base, head, verdict, reason=late.reason))
    answer.notes += [
        f"{c.series.name} was too unsteady from {base.label} to {head.label} to confirm or rule "
        "out a change."
        for c in found
        if c.verdict == "unconfirmed"
    ]
    if difference := result_difference(comparer.runner, workload, base, head, answer.notes):
        series = _whole(workload, RESULT)
        answer.changes.append(Comparison(series, base, head, "result_changed", reason=difference))


def outcomes_of(runner: Runner, workload: Workload, *builds: Build) -> list[Outcome]:
    """Whether a workload runs. A fault of its own file ends the command."""
    outcomes = runner.measure_once(workload, *builds)
    for outcome in outcomes:
        if isinstance(outcome, ProbeFailure) and outcome.kind == "bad_case":
            raise JaxwatchError(str(outcome))
    return outcomes


def failure_verdict(kind: str) -> Verdict:
    """An exception counts as a crash."""
    return (
        "timeout" if kind == "timeout" else "out_of_memory" if kind == "out_of_memory" else "crash"
    )


def status_change(
    runner: Runner, workload: Workload, base: Build, head: Build
) -> Comparison | None:
    before, after = outcomes_of(runner, workload, base, head)
    series = _whole(workload, STATUS)
    if isinstance(after, ProbeFailure) and isinstance(before, dict):
        return Comparison(series, base, head, failure_verdict(after.kind), reason=str(after))
    if isinstance(before, ProbeFailure) and isinstance(after, dict):
        return Comparison(series, base, head, "fixed", reason=str(before))
    return None


def result_difference(
    runner: Runner, workload: Workload, base: Build, head: Build, notes: list[str]
) -> str | None:
    """How the result differs, if it does so twice."""
    unrepeatable = f"The result of {workload.name} {UNREPEATABLE}."
    old, new = runner.measure_once(workload, base, head)
    if unrepeatable in notes or not (isinstance(old, dict) and isinstance(new, dict)):
        return None
    difference = results.difference(old.get("result", []), new.get("result", []))
    if not difference:
        return None
    for first, again in zip((old, new), runner.measure(workload, base, head), strict=True):
        if not isinstance(again, dict) or results.difference(first["result"], again["result"]):
            notes.append(unrepeatable)
            return None
    return difference


def _whole(workload: Workload, metric: Metric) -> Series:
    return Series(f"{workload.name} {metric.name}", workload.name, metric, "", workload.task)
