"""`jaxwatch bisect`: from a good and a bad revision to the guilty release, layer and commit."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.analysis import shares
from jaxwatch.analysis.conclusion import NotCompared, ranked
from jaxwatch.builds.revisions import spans
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.causes.bisection import Bisection, is_most_of
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.questions.cases import compare_cases
from jaxwatch.investigate.results import UNREPEATABLE
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import FIRST_CALL, RESULT, STATUS, WALL_TIME, Metric
from jaxwatch.model import Cause, Comparison, Line, Revision, Workload
from jaxwatch.probe.tasks import Task

log = logging.getLogger(__name__)


def find_culprit(
    runner: Runner,
    workloads: Sequence[Workload],
    releases: Sequence[Revision],
    metric: Metric | None,
    with_upstream: bool,
) -> Answer:
    """Follows one metric, or else what got worst, from the first of the releases to the last."""
    log.info("Comparing %s with %s", releases[0].label, releases[-1].label)
    narrowed = [needed_for(metric, workload) for workload in workloads]
    ends = compare_cases(runner, narrowed, *runner.install_together(releases[0], releases[-1]))
    answer = replace(ends, question="bisect", changes=[])
    wanted = [c for c in ends.changes if metric in (None, c.metric) or c.metric is STATUS]
    answer.left_out += [
        NotCompared(
            f"each release's {c.series.name}", "it changes, and --metric result finds where"
        )
        for c in ends.changes
        if c.metric is RESULT and c not in wanted
    ]
    if not wanted:
        if metric is RESULT and any(each.reason == UNREPEATABLE for each in ends.comparisons):
            raise JaxwatchError(f"As for the result, {UNREPEATABLE}. Seed the inputs in build().")
        compared = [each.metric for each in ends.comparisons if each.ratio is not None]
        if metric and metric not in (STATUS, RESULT, *compared):
            raise JaxwatchError(
                f"{metric.name} is missing on one end. Try another --metric or range."
            )
        return answer
    findings = ranked(wanted)
    overall = next((each for each in findings if each.is_worse), findings[0]).lead
    log.info("Following the %s in %s", overall.verdict.replace("_", " "), overall.metric.name)
    (workload,) = (each for each in workloads if each.name == overall.workload)
    search = Bisection(runner, needed_for(overall.metric, workload), answer.notes)
    step = _blamed_step(search, [overall, *ends.changes], releases)
    if step is None:
        answer.notes.append(
            "No single revision is confirmed as the cause. It may have crept in over several: "
            "see 'jaxwatch history'."
        )
    elif with_upstream or step.head.revision.line is Line.PROJECT:
        step = _further(search, step)
    answer.changes = [step or overall]
    return answer


def needed_for(metric: Metric | None, workload: Workload) -> Workload:
    """The workload with only one metric, and with the parts that blame needs if that is a whole."""

    def is_kept(other: Metric) -> bool:
        is_part = metric in (FIRST_CALL, WALL_TIME) and other.unit == "seconds"
        return metric in (None, other) or (
            is_part and (runs_whole or other.task is not Task.IMPORT)
        )

    runs_whole = workload.subject.runs_whole
    narrowed = replace(
        workload.only(series for series in workload.series if is_kept(series.metric)),
        program_metrics=tuple(filter(is_kept, workload.program_metrics)),
    )
    return narrowed.doing(Task.EXACT) if workload.task is Task.EXACT else narrowed


def _further(search: Bisection, step: Comparison) -> Comparison:
    """From two neighbouring releases on to the day or the commit."""
    if step.head.revision.line is Line.PROJECT:
        return step if step.suspects else replace(step, cause=_at_commit(search, step, step.cause))
    kinds = {step.base.revision.kind, step.head.revision.kind}
    if kinds <= {"release", "commit"} and (step.cause.layer != "jaxlib" or "commit" in kinds):
        step = _with_commit(search, step)
    if kinds <= {"release", "nightly"} and (step.cause.layer != "jax" or "nightly" in kinds):
        step = step if step.cause.commit else _with_nightly(search, step)
    return step


def _with_nightly(search: Bisection, step: Comparison) -> Comparison:
    """Only the nightlies have XLA's changes between two releases."""
    history = search.runner.builds.history
    try:
        line = spans.nightlies_between(history, step.base.revision, step.head.revision)
        if len(line) == 2:
            return step
        log.info("Searching %d nightlies", len(line) - 2)
        found = _blamed_step(search, [step], line)
    except JaxwatchError as error:
        search.notes.append(f"No nightly was looked for. {error}")
        return step
    if not found or not is_most_of(found, step):
        search.notes.append("No single nightly is confirmed as the first with it.")
        return step
    if found.head.revision.release:
        search.notes.append(
            f"It came after {found.base.label}, the last nightly before the release."
        )
        return step
    if not step.head.revision.release:
        return replace(found, cause=replace(found.cause, nightly=found.head.label))
    told = found.cause if step.cause.layer == "unknown" else step.cause
    evidence = f"{told.evidence} It comes between {found.base.label} and {found.head.label}."
    return replace(step, cause=Cause(told.layer, evidence, nightly=found.head.label))


def _blamed_step(
    search: Bisection, known: Sequence[Comparison], line: Sequence[Revision]
) -> Comparison | None:
    if not (found := search.locate(known, line)):
        return None
    if found[0].cause.evidence:
        return found[0]
    parts = shares.parts_of(found[0], found)
    needed = [
        found[0],
        *parts,
        *(inner for part in parts for inner in shares.parts_of(part, found)),
    ]
    return with_causes(search.runner, [search.workload], needed)[0]


def _with_commit(search: Bisection, step: Comparison) -> Comparison:
    """Goes on from a step between releases, through upstream's commits."""
    history, low, high = search.runner.builds.history, step.base.revision, step.head.revision

    def among_commits(from_earlier: bool) -> Comparison | None:
        line = spans.commits_between(history, low, high, from_earlier)
        log.info("Searching %d upstream commits that change jax/", len(line) - 2)
        return _blamed_step(search, [step], line)

    is_of_releases = bool(low.release and high.release)
    try:
        found = among_commits(from_earlier=False)
        if found and found.base.revision.release:  # It was there before the version number moved.
            found = among_commits(from_earlier=True)
    except JaxwatchError as error:
        if not is_of_releases:
            raise
        search.notes.append(f"No commit was looked for. {error}")
        return step
    is_minor = found and not is_most_of(found, step)
    if not found or is_minor or found.base.revision.release or found.head.revision.release:
        search.notes.append("No single commit on upstream's main line is confirmed as the cause.")
        return step
    cause = found.cause
    if is_of_releases:
        span = f"From {found.base.label} to {found.head.label}"
        cause = Cause(cause.layer, f"{span}: {cause.evidence}")
        if cause.layer != "jax" and step.cause.layer != "unknown":
            cause = step.cause
    if found.cause.layer in ("jax", "both") and not found.suspects:
        cause = _at_commit(search, found, cause)
    return replace(step if is_of_releases else found, cause=cause, suspects=found.suspects)


def _at_commit(search: Bisection, step: Comparison, cause: Cause) -> Cause:
    """For a step between neighbouring commits. Behind a merge, it is one of the branch."""
    commit = (search.into_branch(step) or step).head.commit
    if commit != step.head.commit:
        search.notes.append(f"{commit[:8]} reached main with the merge {step.head.label}.")
    git = search.runner.builds.history.git(step.head.revision.line)
    return replace(cause, commit=commit, commit_title=git.subject(commit))
