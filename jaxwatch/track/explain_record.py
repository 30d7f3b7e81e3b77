"""`jaxwatch explain --record`: an explanation for each open regression that has none yet."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from jaxwatch.analysis import shares
from jaxwatch.investigate.advice import explaining, later, workarounds
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Comparison, Workload
from jaxwatch.probe.tasks import Task
from jaxwatch.project import Project
from jaxwatch.store.explanations import ExplanationLine
from jaxwatch.track import machines
from jaxwatch.track.confirm import Record
from jaxwatch.track.pairs import leaving_out_if_broken

log = logging.getLogger(__name__)

_MOST_TRIED = 3  # Of a regression's series, until one shows it on this machine.


def explain_open_regressions(project: Project) -> Iterator[Comparison]:
    """Stores each as it comes, so that another run goes on from there."""
    machine, suite = machines.own(project), project.suite
    record = Record(project, suite, machine)
    by_series = {s.name: each for each in suite.workloads() for s in each.series}
    for timeline in record.timelines():
        for group in timeline.regressions():
            if group.worst.status != "open" or timeline.explanation_of(group):
                continue
            starts = [case.start for case in group.cases if case.status == "open"]
            # A profile of what a user waits for says more than one of a text's length.
            starts.sort(key=lambda start: start.series.unit not in ("seconds", "bytes", "calls"))
            for start in [s for s in starts if s.series.task is not Task.ASV][:_MOST_TRIED]:
                if not record.has_history_of(start.base.revision, start.head.revision):
                    break
                if found := _explained(project, by_series[start.series.name], start):
                    record.describe_machine()
                    line = ExplanationLine.of(start, project.conditions.backend, found.explanation)
                    project.store.add_explanations(machine["machine"], [line])
                    yield found
                    break


def _explained(project: Project, workload: Workload, start: Comparison) -> Comparison | None:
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
        with_phase = [replace(found, cause=start.cause), *shares.parts_of(found, changes)]
        explained = explaining.with_costs(runner, [workload], with_phase)[:1]
        seconds = workarounds.DEFAULT_SECONDS
        cured = explaining.with_workarounds(runner, [workload], explained, seconds)[0]
        return later.with_workarounds_tried_on_newest(runner, workload, cured)
    return None
