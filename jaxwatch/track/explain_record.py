"""`jaxwatch explain --record`: explains the open regressions, and looks for today's workarounds."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from jaxwatch.analysis import shares
from jaxwatch.analysis.grouping import Relevance, rank_now
from jaxwatch.investigate.advice import explaining, later, workarounds
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Comparison, Line, Workload
from jaxwatch.probe.tasks import Task
from jaxwatch.project import Project
from jaxwatch.store.explanations import ExplanationLine, key_of
from jaxwatch.store.timelines import Timeline
from jaxwatch.track import machines
from jaxwatch.track.confirm import Record
from jaxwatch.track.pairs import leaving_out_if_broken

log = logging.getLogger(__name__)

_MOST_TRIED = 3  # Of a regression's series, until one shows it on this machine.


def explain_open_regressions(project: Project) -> Iterator[Comparison]:
    """Explain each open regression that has no explanation yet, the most harmful first.

    Each is stored as it comes, so that another run goes on from there.
    """
    machine, suite = machines.own(project), project.suite
    record = Record(project, suite, machine)
    by_series = {s.name: each for each in suite.workloads() for s in each.series}
    for timeline in record.timelines():
        for candidates, wants_profile in _unexplained(timeline):
            for change in candidates[:_MOST_TRIED]:
                if not record.has_history_of(change.base.revision, change.head.revision):
                    break
                workload = by_series[change.series.name]
                if found := _explained(project, workload, change, wants_profile):
                    record.describe_machine()
                    line = ExplanationLine.of(change, project.conditions.backend, found.explanation)
                    project.store.add_explanations(machine["machine"], [line])
                    yield found
                    break


def _unexplained(timeline: Timeline) -> Iterator[tuple[list[Comparison], bool]]:
    """Yield for each job the changes of which one will do, and whether it needs a profile.

    A regression is explained where it began. Flags come and go, so one that a user feels also gets
    a search of its own on the record's newest release. What lists fold away is left out, unless
    nothing else is open.
    """
    groups = [group for group in timeline.regressions() if group.worst.status == "open"]
    felt = [group for group in groups if rank_now(group.worst)[1] >= Relevance.FELT]
    newest = timeline.builds[-1]
    for group in felt or groups:
        cases = [c for c in group.cases if c.left and c.start.series.task is not Task.ASV]
        if not any(key_of(case.start) in timeline.explained for case in cases):
            yield [case.start for case in cases], True
        today = [
            replace(case.left, cause=case.start.cause)
            for case in cases
            if case.left
            and case.left.verdict == "regression"
            and case.left.head.commit == newest.commit != case.start.head.commit
        ]
        is_searched = any(key_of(left) in timeline.explained for left in today)
        if felt and timeline.line is Line.RELEASES and not is_searched:
            yield today, False


def _explained(
    project: Project, workload: Workload, start: Comparison, wants_profile: bool
) -> Comparison | None:
    """Return a change with its explanation, or None if this machine does not show it."""
    base, head = start.base.revision, start.head.revision
    log.info("Explaining %s from %s to %s", start.series.name, base.label, head.label)
    with Runner(project.builds) as runner, leaving_out_if_broken(base, head):
        old, new = runner.install_together(base, head)
        comparer = Comparer(runner, old, new, shortcut=False)
        # A first call needs its phases.
        timed = [s for s in workload.series if s.task is start.series.task is Task.FIRST_CALL]
        changes = comparer.compare([workload.only(dict.fromkeys([*timed, start.series]))])
        found = next(each for each in changes if each.series == start.series)
        if found.verdict != "regression":
            log.warning("%s does not show it on this machine.", start.series.name)
            return None
        explained = [replace(found, cause=start.cause)]
        if wants_profile:
            with_phase = [*explained, *shares.parts_of(found, changes)]
            explained = explaining.with_costs(runner, [workload], with_phase)[:1]
        seconds = workarounds.DEFAULT_SECONDS
        cured = explaining.with_workarounds(runner, [workload], explained, seconds)[0]
        return later.with_workarounds_tried_on_newest(runner, workload, cured)
    return None
