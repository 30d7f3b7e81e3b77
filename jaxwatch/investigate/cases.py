"""Everything that differs for a case between two builds: whether it runs, its costs, its result."""

from collections.abc import Sequence

from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import OUT_OF_TIME, Comparer
from jaxwatch.investigate.programs import with_programs
from jaxwatch.investigate.results import result_change
from jaxwatch.investigate.runner import Runner, values_in
from jaxwatch.metrics import STATUS
from jaxwatch.model import FAILURES, Build, Comparison, Verdict, Workload
from jaxwatch.probe.client import Outcome, ProbeFailure
from jaxwatch.probe.process import backend


def compare_cases(
    runner: Runner, workloads: Sequence[Workload], base: Build, head: Build
) -> Answer:
    """The changes between two builds, without causes. Raises if nothing could be compared."""
    answer = Answer("compare", [base, head])
    any_compared = False
    for workload in workloads:
        outcomes = outcomes_of(runner, workload, base, head)
        if all(isinstance(outcome, dict) for outcome in outcomes):
            compare_working(Comparer(runner, base, head), workload, answer)
            any_compared = True
            continue
        if change := status_change(runner, workload, base, head):
            answer.changes.append(change)
        else:
            answer.notes += [
                f"{workload.name} does not run on {build.label}: {outcome}"
                for build, outcome in zip((base, head), outcomes, strict=True)
                if not isinstance(outcome, dict)
            ]
        old, new = map(values_in, outcomes)  # Of the stages that both sides finished.
        early = [s for s in workload.series if s.metric.name in old.keys() & new.keys()]
        found = [Comparer(runner, base, head).judge(series, old, new) for series in early]
        answer.comparisons += found
        answer.changes += [each for each in found if each.is_step]
        any_compared = any_compared or bool(found)
    if not (answer.changes or any_compared):
        raise JaxwatchError("\n".join(["Nothing could be compared.", *answer.notes]))
    return answer


def compare_working(comparer: Comparer, workload: Workload, answer: Answer) -> None:
    """Adds to an answer, for a workload that runs on both sides."""
    base, head = comparer.base, comparer.head
    workload = with_programs(comparer.runner, workload, base, head, answer.notes)
    found = comparer.compare([workload])
    answer.comparisons += [c for c in found if c.before is not None or c.after is not None]
    answer.changes += [c for c in found if c.is_step]
    # It ran once, and failed when it was timed.
    for late in [c for c in found if c.verdict in FAILURES][:1]:
        verdict = failure_verdict(late.verdict)
        answer.changes.append(Comparison(late.series, base, head, verdict, reason=late.reason))
    unsettled = [c for c in found if c.verdict == "unconfirmed"]
    answer.notes += [
        f"{c.series.name} was too unsteady from {base.label} to {head.label} to confirm or rule "
        "out a change."
        for c in unsettled
        if c.reason != OUT_OF_TIME
    ]
    if left := [c.series.key for c in unsettled if c.reason == OUT_OF_TIME]:
        answer.notes.append(
            f"From {base.label} to {head.label}, no more runs were spent on {', '.join(left)}. "
            "'jaxwatch bisect --metric' follows one alone."
        )
    if change := result_change(comparer.runner, workload, base, head, answer.notes):
        answer.changes.append(change)
    lacking = [c.series.key for c in found if c.verdict == "skipped"]
    # A CPU has no memory of its own, which goes without saying.
    if names := [name for name in lacking if name != "peak_device_bytes" or backend() != "cpu"]:
        note = f"{workload.name} gives no {', '.join(names)} on {base.label} or {head.label}."
        answer.notes += [] if comparer.screen else [note]


def outcomes_of(runner: Runner, workload: Workload, *builds: Build) -> list[Outcome]:
    """Whether a workload runs. A fault of its own file ends the command."""
    outcomes = runner.measure_once(workload, *builds)
    for outcome, build in zip(outcomes, builds, strict=True):
        if isinstance(outcome, ProbeFailure) and outcome.kind == "bad_case":
            raise JaxwatchError(_for_its_build(str(outcome), build))
    return outcomes


def _for_its_build(problem: str, build: Build) -> str:
    cause, advice, _ = problem.partition(" Bring it in with --with")
    if advice and build.revision.kind == "environment":
        return f"{cause} Install it in {build.label}, to which jaxwatch adds nothing."
    return problem


def failure_verdict(kind: str) -> Verdict:
    """An exception counts as a crash."""
    return (
        "timeout" if kind == "timeout" else "out_of_memory" if kind == "out_of_memory" else "crash"
    )


def status_change(
    runner: Runner, workload: Workload, base: Build, head: Build
) -> Comparison | None:
    before, after = outcomes_of(runner, workload, base, head)
    series = workload.whole(STATUS)
    if isinstance(after, ProbeFailure) and isinstance(before, dict):
        return Comparison(series, base, head, failure_verdict(after.kind), reason=str(after))
    if isinstance(before, ProbeFailure) and isinstance(after, dict):
        return Comparison(series, base, head, "fixed", reason=str(before))
    return None
