"""Everything that differs for one case between two revisions, with its cause."""

import dataclasses
from collections.abc import Sequence
from contextlib import ExitStack

from jaxwatch.analysis import results
from jaxwatch.analysis.answer import RESULT, STATUS, Answer, Change, ChangeKind
from jaxwatch.analysis.findings import Blame, Finding, of_kind, with_phases
from jaxwatch.builds.environments import Environments
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.blame import Examiner
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.lab import by_case, point_of
from jaxwatch.investigate.subjects import Side, Subject
from jaxwatch.probe.client import Outcome, ProbeFailure

UNREPEATABLE = "differs from run to run, so it cannot be compared"


def outcomes_of(case: Sequence[Subject], *sides: Side) -> list[Outcome]:
    """Whether the case runs. A fault of the file itself ends the inquiry."""
    outcomes = case[0].measure_once(*sides)
    for outcome in outcomes:
        if isinstance(outcome, ProbeFailure) and outcome.kind == "bad_case":
            raise JaxwatchError(str(outcome))
    return outcomes


def failure_kind(kind: str) -> ChangeKind:
    """An exception counts as a crash."""
    return (
        "timeout" if kind == "timeout" else "out_of_memory" if kind == "out_of_memory" else "crash"
    )


def status_change(case: Sequence[Subject], base: Side, head: Side) -> Change | None:
    before, after = outcomes_of(case, base, head)
    points = point_of(base), point_of(head)
    if isinstance(after, ProbeFailure) and isinstance(before, dict):
        return Change(case[0].name, STATUS, failure_kind(after.kind), *points, reason=str(after))
    if isinstance(before, ProbeFailure) and isinstance(after, dict):
        return Change(case[0].name, STATUS, "recovery", *points, reason=str(before))
    return None


def compare_cases(subjects: Sequence[Subject], base: Side, head: Side) -> Answer:
    """Without blame. Raises where nothing at all could be compared."""
    answer = Answer("compare", [point_of(base), point_of(head)])
    any_compared = False
    for case in by_case(subjects):
        outcomes = outcomes_of(case, base, head)
        if change := status_change(case, base, head):
            answer.changes.append(change)
        elif all(isinstance(outcome, dict) for outcome in outcomes):
            compare_working(case, base, head, answer)
            any_compared = True
        else:
            answer.notes += [
                f"{case[0].name} does not run on {side.revision.label}: {outcome}"
                for side, outcome in zip((base, head), outcomes, strict=True)
                if not isinstance(outcome, dict)
            ]
    if not (answer.changes or any_compared):
        raise JaxwatchError("\n".join(["Nothing could be compared.", *answer.notes]))
    return answer


def compare_working(
    case: Sequence[Subject], base: Side, head: Side, answer: Answer, screen: bool = False
) -> None:
    """Adds to `answer`, for a case that runs on both sides."""
    name, points = case[0].name, (point_of(base), point_of(head))
    comparison = compare(case, base, head, screen=screen)
    findings = with_phases(comparison.findings)
    answer.findings += [f for f in findings if f.before is not None or f.after is not None]
    hlo = comparison.hlo.get(name)
    answer.changes += [dataclasses.replace(c, hlo=hlo) for c in changes_in(findings, base, head)]
    # It ran once, and failed when it was timed.
    for finding in of_kind(findings, "crash", "timeout", "out_of_memory", "error")[:1]:
        kind = failure_kind(finding.kind)
        answer.changes.append(Change(name, finding.metric, kind, *points, reason=finding.reason))
    answer.notes += [_unconfirmed(f, base, head) for f in of_kind(findings, "unconfirmed")]
    if difference := result_difference(case[0], base, head, answer.notes):
        answer.changes.append(Change(name, RESULT, "result_changed", *points, reason=difference))


def changes_in(findings: Sequence[Finding], base: Side, head: Side) -> list[Change]:
    kinds: dict[str, ChangeKind] = {"regression": "regression", "improvement": "improvement"}
    return [
        Change(f.case, f.metric, kinds[f.kind], point_of(base), point_of(head), f)
        for f in findings
        if f.kind in kinds
    ]


def result_difference(subject: Subject, base: Side, head: Side, notes: list[str]) -> str | None:
    unrepeatable = f"The result of {subject.name} {UNREPEATABLE}."
    old, new = subject.measure_once(base, head)
    if unrepeatable in notes or not (isinstance(old, dict) and isinstance(new, dict)):
        return None
    difference = results.difference(old.get("result", []), new.get("result", []))
    if not difference:
        return None
    for first, again in zip((old, new), subject.measure(base, head), strict=True):
        if not isinstance(again, dict) or results.difference(first["result"], again["result"]):
            notes.append(unrepeatable)
            return None
    return difference


def with_blame(
    environments: Environments,
    subjects: Sequence[Subject],
    changes: Sequence[Change],
    base: Side,
    head: Side,
) -> list[Change]:
    blames: dict[tuple[str, str], Blame] = {}
    for case in by_case(subjects):
        own = [change for change in changes if change.case == case[0].name]
        with ExitStack() as stack:
            examiner = Examiner(environments, case[0], base, head, stack)
            for change in sorted(own, key=lambda change: change.metric == "first_call_time"):
                if main := main_phase(change, own):
                    found = blames[main.case, main.metric]
                    blame = Blame(found.layer, f"Most of it is {main.metric}. {found.evidence}")
                elif change.finding or change.metric in (STATUS, RESULT):
                    subject = next((s for s in case if change.metric in s.metrics), case[0])
                    blame = examiner.blame(subject, change.metric, change.finding)
                else:
                    blame = change.blame
                blames[change.case, change.metric] = blame
    return [dataclasses.replace(c, blame=blames[c.case, c.metric]) for c in changes]


def main_phase(change: Change, siblings: Sequence[Change]) -> Change | None:
    """A first call has the cause of the phase that moved most."""
    if change.metric != "first_call_time" or not change.finding:
        return None
    wanted = (change.case, f"{change.finding.phase}_time", change.kind)
    return next((c for c in siblings if (c.case, c.metric, c.kind) == wanted), None)


def _unconfirmed(finding: Finding, base: Side, head: Side) -> str:
    span = f"{base.revision.label} to {head.revision.label}"
    return f"{finding.benchmark} was too unsteady from {span} to confirm or rule out a change."
