"""`jaxwatch bisect`: from a good and a bad revision to the guilty release, layer and commit."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.builds import spans
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.bisection import LEAST_SHARE, Bisection
from jaxwatch.investigate.blame import main_phase_of, with_causes
from jaxwatch.investigate.cases import compare_cases
from jaxwatch.investigate.results import UNREPEATABLE
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import FIRST_CALL, RESULT, STATUS, Metric
from jaxwatch.model import WORSE, Cause, Comparison, Line, Revision, Workload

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
    narrowed = [_needed_for(metric, workload) for workload in workloads]
    ends = compare_cases(runner, narrowed, *runner.install_together(releases[0], releases[-1]))
    answer = replace(ends, question="bisect", changes=[])
    wanted = [c for c in ends.changes if metric in (None, c.metric) or c.metric is STATUS]
    if not wanted:
        if metric is RESULT and any(UNREPEATABLE in note for note in ends.notes):
            raise JaxwatchError(f"The result {UNREPEATABLE}. Seed the inputs in build().")
        compared = [each.metric for each in ends.comparisons if each.ratio is not None]
        if metric and metric not in (STATUS, RESULT, *compared):
            raise JaxwatchError(
                f"{metric.name} is missing on one end. Try another --metric or range."
            )
        return answer
    overall = max(wanted, key=_priority)
    log.info("Following the %s in %s", overall.verdict.replace("_", " "), overall.metric.name)
    (workload,) = (each for each in workloads if each.name == overall.workload)
    search = Bisection(runner, _needed_for(overall.metric, workload), answer.notes)
    step = _blamed_step(search, [overall, *ends.changes], releases)
    if step is None:
        answer.notes.append(
            "No single release is confirmed as the cause. It may have crept in over several: "
            "see 'jaxwatch history'."
        )
    elif with_upstream and (step.cause.layer != "jaxlib" or not step.head.revision.release):
        step = _with_commit(search, step)
    answer.changes = [step or overall]
    return answer


def _needed_for(metric: Metric | None, workload: Workload) -> Workload:
    """It keeps the task that tells whether it runs. A first call needs its parts for blame."""
    kept = [
        series
        for series in workload.series
        if metric in (None, series.metric) or (metric is FIRST_CALL and series.unit == metric.unit)
    ]
    narrowed = workload.only(kept)
    return replace(narrowed, task="exact") if workload.task == "exact" else narrowed


def _priority(change: Comparison) -> tuple[bool, bool, bool, float]:
    is_timing = change.is_step and change.series.unit == "seconds"
    return change.verdict in WORSE, change.metric is STATUS, is_timing, change.size


def _blamed_step(
    search: Bisection, known: Sequence[Comparison], line: Sequence[Revision]
) -> Comparison | None:
    if not (found := search.locate(known, line)):
        return None
    if found[0].cause.evidence:
        return found[0]
    needed = filter(None, [found[0], main_phase_of(found[0], found)])
    return with_causes(search.runner, [search.workload], list(needed))[0]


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
    is_minor = found and found.is_step and found.size < LEAST_SHARE * step.size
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
        commit = (search.into_branch(found) or found).head.commit
        if commit != found.head.commit:
            search.notes.append(f"{commit[:8]} reached main with the merge {found.head.label}.")
        cause = replace(
            cause, commit=commit, commit_title=history.git(Line.UPSTREAM).subject(commit)
        )
    return replace(step if is_of_releases else found, cause=cause, suspects=found.suspects)
