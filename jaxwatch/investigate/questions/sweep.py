"""`jaxwatch history`: each release is compared with the last one on which the case ran."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.analysis.avoid import to_avoid
from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.questions.cases import compare_working, outcomes_of, status_change
from jaxwatch.investigate.results import Difference, result_difference
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Comparison, Revision, Series, Workload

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
                told = [_or_recovery(runner, workload, c, answer.changes) for c in step.changes]
                answer.changes += with_causes(runner, [workload], told)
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
    for workload in workloads:
        answer.changes += _creep(runner, workload, compared)
    return answer


def _or_recovery(
    runner: Runner, workload: Workload, change: Comparison, earlier: Sequence[Comparison]
) -> Comparison:
    """A changed result is a recovery where it is the one from before the last change again."""
    last = next((each for each in earlier[::-1] if each.series == change.series), None)
    if not (last and last.verdict == change.verdict == "result_changed"):
        return change
    if result_difference(runner, workload, last.base, change.head) != Difference():
        return change
    return replace(change, verdict="fixed", reason=f"its result is that of {last.base.label} again")


def _creep(runner: Runner, workload: Workload, compared: Sequence[Comparison]) -> list[Comparison]:
    """Compare the two ends, in each series whose small moves add up although none was a step."""
    ends: dict[tuple[Build, Build], list[Series]] = defaultdict(list)
    for series in workload.series:
        links = [each for each in compared if each.series == series and each.ratio]
        if len(links) < 2 or any(each.is_step for each in links):
            continue
        start, ratio = links[0].values[0], math.prod(each.ratio or 1 for each in links)
        if start and series.metric.threshold(same_jaxlib=False).is_met(start, start * ratio):
            ends[links[0].base, links[-1].head].append(series)
    found: list[Comparison] = []
    for builds, moved in ends.items():
        base, head = runner.together(*builds)
        found += Comparer(runner, base, head).compare([workload.only(moved)])
    return [each for each in found if each.is_step]


def _add_to_curve(curves: dict[tuple[str, str], Curve], found: Comparison) -> None:
    if found.before is None and found.after is None:
        return
    series = found.series
    empty = Curve(found.workload, found.metric.name, series.unit, program=series.program)
    values = curves.setdefault((found.workload, series.key), empty).values
    for build, value in ((found.base, found.before), (found.head, found.after)):
        if value is not None:
            values.setdefault(build.label, value)
