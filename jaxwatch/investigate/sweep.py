"""One case over many releases: each is compared with the last one on which the case ran."""

import logging
from collections.abc import Sequence

from jaxwatch.analysis.answer import Answer, Curve
from jaxwatch.analysis.avoid import bad_spans
from jaxwatch.analysis.findings import Finding
from jaxwatch.builds.revisions import Revision
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.changes import compare_working, outcomes_of, status_change, with_blame
from jaxwatch.investigate.lab import Lab, by_case, point_of
from jaxwatch.investigate.subjects import Side, Subject

log = logging.getLogger(__name__)


def sweep(lab: Lab, revisions: Sequence[Revision]) -> Answer:
    answer = Answer("history", [])
    last_working: dict[str, Revision] = {}
    previous = None
    failures = []
    for number, revision in enumerate(revisions, start=1):
        log.info("Release %d of %d: %s", number, len(revisions), revision.label)
        try:
            side = lab.side(revision)
        except BrokenRevision as error:
            answer.notes.append(f"{revision.label} is left out: {error}")
            continue
        answer.points.append(point_of(side))
        for case in by_case(lab.subjects):
            name = case[0].name
            (outcome,) = outcomes_of(case, side)
            if previous and (change := status_change(case, lab.side(previous), side)):
                answer.changes += with_blame(
                    lab.environments, case, [change], lab.side(previous), side
                )
            if isinstance(outcome, dict):
                if name in last_working:
                    _add_steps(lab, case, lab.side(last_working[name]), side, answer)
                last_working[name] = revision
            else:
                failures.append(f"{name} does not run on {revision.label}: {outcome}")
        previous = revision
    if not (answer.curves or answer.changes):
        reasons = (failures or answer.notes)[-1:]
        raise JaxwatchError("\n".join(["It ran on fewer than two of these releases.", *reasons]))
    labels = [point.label for point in answer.points]
    answer.avoid = list(bad_spans(labels, answer.changes, answer.curves))
    return answer


def _add_steps(lab: Lab, case: Sequence[Subject], base: Side, head: Side, answer: Answer) -> None:
    step = Answer("compare", [], notes=answer.notes)
    compare_working(case, base, head, step, screen=True)
    answer.changes += with_blame(lab.environments, case, step.changes, base, head)
    for finding in step.findings:
        values = _curve_of(finding, answer).values
        for side, value in ((base, finding.before), (head, finding.after)):
            if value is not None:
                values.setdefault(side.revision.label, value)


def _curve_of(finding: Finding, answer: Answer) -> Curve:
    for curve in answer.curves:
        if (curve.case, curve.metric) == (finding.case, finding.metric):
            return curve
    answer.curves.append(Curve(finding.case, finding.metric, finding.unit))
    return answer.curves[-1]
