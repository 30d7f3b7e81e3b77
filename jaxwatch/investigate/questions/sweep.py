"""`jaxwatch history`: each release is compared with the last one on which the case ran."""

import logging
from collections.abc import Sequence

from jaxwatch.analysis.avoid import to_avoid
from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.questions.cases import compare_working, outcomes_of, status_change
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Comparison, Revision, Workload

log = logging.getLogger(__name__)


def sweep(runner: Runner, workloads: Sequence[Workload], revisions: Sequence[Revision]) -> Answer:
    answer = Answer("history", [])
    last_working: dict[str, Build] = {}
    curves: dict[tuple[str, str], Curve] = {}
    failures, compared = [], []
    for number, revision in enumerate(revisions, start=1):
        log.info("Release %d of %d: %s", number, len(revisions), revision.label)
        try:
            build = runner.install(revision)
        except BrokenRevision as error:
            answer.left_out.append(NotCompared(revision.label, str(error), matters=False))
            failures.append(f"{revision.label} is left out: {error}")
            continue
        for workload in workloads:
            change = answer.builds and status_change(runner, workload, answer.builds[-1], build)
            if change:
                answer.changes += with_causes(runner, [workload], [change])
            (outcome,) = outcomes_of(runner, workload, build)
            if not outcome.ran:
                failures.append(
                    f"{workload.name} does not run on {revision.label}: {outcome.reason}"
                )
                continue
            if base := last_working.get(workload.name):
                step = Answer("compare", [], left_out=answer.left_out)
                comparer = Comparer(runner, runner.together(base, build)[0], build)
                compare_working(comparer, workload, step)
                answer.comparisons += step.comparisons
                answer.changes += with_causes(runner, [workload], step.changes)
                compared += step.comparisons
                for comparison in step.comparisons:
                    _add_to_curve(curves, comparison)
            last_working[workload.name] = build
        answer.builds.append(build)
    if not (curves or answer.changes):
        reasons = failures[-1:]
        raise JaxwatchError("\n".join(["It ran on fewer than two of these releases.", *reasons]))
    answer.curves = list(curves.values())
    answer.avoid = list(to_avoid(answer.builds, answer.changes, compared))
    return answer


def _add_to_curve(curves: dict[tuple[str, str], Curve], found: Comparison) -> None:
    if found.before is None and found.after is None:
        return
    series = found.series
    empty = Curve(found.workload, found.metric.name, series.unit, program=series.program)
    values = curves.setdefault((found.workload, series.key), empty).values
    for build, value in ((found.base, found.before), (found.head, found.after)):
        if value is not None:
            values.setdefault(build.label, value)
