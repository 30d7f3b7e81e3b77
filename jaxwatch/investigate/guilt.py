"""From a good and a bad revision to the guilty release, layer and commit."""

import dataclasses
import logging
from collections.abc import Sequence

from jaxwatch.analysis.answer import RESULT, STATUS, WORSE, Answer, Change
from jaxwatch.analysis.bisection import narrow
from jaxwatch.analysis.findings import Blame
from jaxwatch.analysis.thresholds import COLD_METRICS
from jaxwatch.builds import spans
from jaxwatch.builds.revisions import Line, Revision
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate import halving
from jaxwatch.investigate.changes import (
    UNREPEATABLE,
    compare_cases,
    failure_kind,
    main_phase,
    outcomes_of,
    result_difference,
    with_blame,
)
from jaxwatch.investigate.lab import Lab, by_case
from jaxwatch.investigate.subjects import Subject
from jaxwatch.probe.client import ProbeFailure

log = logging.getLogger(__name__)

# A commit is named only if it makes up this much of the logarithm of the change.
LEAST_SHARE = 0.5


@dataclasses.dataclass(frozen=True)
class _Located:
    change: Change
    low: Revision
    high: Revision
    beside: Sequence[Change] = ()  # Whatever else changed there.


def find_guilty(
    lab: Lab, releases: Sequence[Revision], metric: str | None, with_upstream: bool
) -> Answer:
    """`releases` has the good revision first, and the bad one last."""
    good, bad = releases[0], releases[-1]
    subjects = [s for case in by_case(lab.subjects) for s in _needed_for(metric, case)]
    log.info("Comparing %s with %s", good.label, bad.label)
    ends = compare_cases(subjects, lab.side(good), lab.side(bad))
    answer = dataclasses.replace(ends, question="bisect", changes=[])
    wanted = [c for c in ends.changes if metric in (None, c.metric) or c.metric == STATUS]
    if not wanted:
        if metric == RESULT and any(UNREPEATABLE in note for note in ends.notes):
            raise JaxwatchError(f"The result {UNREPEATABLE}. Seed the inputs in build().")
        compared = [finding.metric for finding in ends.findings if finding.ratio is not None]
        if metric not in (None, STATUS, RESULT, *compared):
            raise JaxwatchError(f"{metric} is missing on one end. Try another --metric or range.")
        return answer
    overall = max(wanted, key=_priority)
    log.info("Following the %s in %s", overall.kind.replace("_", " "), overall.metric)
    (case,) = (case for case in by_case(lab.subjects) if case[0].name == overall.case)
    tracker = _Tracker(lab, _needed_for(overall.metric, case), answer.notes)
    step = tracker.locate(_Located(overall, good, bad, ends.changes), releases)
    if step is None:
        answer.changes = [overall]
        answer.notes.append(
            "No single release is confirmed as the cause. It may have crept in over several: "
            "see 'jaxwatch history'."
        )
    elif with_upstream and (step.change.blame.layer != "jaxlib" or not step.high.release):
        answer.changes = [tracker.with_commit(step)]
    else:
        answer.changes = [step.change]
    return answer


def _needed_for(metric: str | None, case: Sequence[Subject]) -> list[Subject]:
    """The case's first subject tells whether it runs. A first call needs its phases for blame."""
    if metric is None:
        return list(case)
    kept = (*COLD_METRICS, "run_time") if metric == "first_call_time" else (metric,)
    narrowed = [subject.only(kept) for subject in case]
    return [narrowed[0], *(subject for subject in narrowed[1:] if subject.metrics)]


def _priority(change: Change) -> tuple[bool, bool, bool, float]:
    finding = change.finding
    is_timing = finding is not None and finding.unit == "seconds"
    size = halving.size_of(finding) if finding else float("inf")
    return change.kind in WORSE, change.metric == STATUS, is_timing, size


@dataclasses.dataclass
class _Tracker:
    lab: Lab
    case: Sequence[Subject]
    notes: list[str]

    def locate(self, known: _Located, line: Sequence[Revision]) -> _Located | None:
        """The confirmed step within `line`, with its blame."""
        low, high = narrow(
            0, len(line) - 1, lambda *three: self.is_in_first_half(known, [line[i] for i in three])
        )
        return self.confirm(known, line[low : high + 1])

    def confirm(self, known: _Located, span: Sequence[Revision]) -> _Located | None:
        base, head = self.lab.side(span[0]), self.lab.side(span[-1])
        change: Change | None = known.change
        found = known.beside
        if (span[0], span[-1]) != (known.low, known.high):
            log.info("Confirming %s to %s", span[0].label, span[-1].label)
            found = compare_cases(self.case, base, head).changes
            wanted = (known.change.metric, known.change.kind)
            change = next((c for c in found if (c.metric, c.kind) == wanted), None)
        if change is None:
            return None
        if not change.blame.evidence:
            phase = main_phase(change, found)
            needed = [change, phase] if phase else [change]
            change, *_ = with_blame(self.lab.environments, self.case, needed, base, head)
        suspects = tuple(revision.label for revision in span[1:]) if len(span) > 2 else ()
        return _Located(dataclasses.replace(change, suspects=suspects), span[0], span[-1])

    def is_in_first_half(self, known: _Located, three: Sequence[Revision]) -> bool | None:
        log.info("Testing %s", three[1].label)
        try:
            low, middle, high = map(self.lab.side, three)
        except BrokenRevision as error:
            log.warning("Stepping around %s: %s", three[1].label, error)
            return None
        change = known.change
        (outcome,) = outcomes_of(self.case, middle)
        if change.metric == STATUS and isinstance(outcome, dict):
            return change.kind == "recovery"
        if change.metric == STATUS and isinstance(outcome, ProbeFailure):
            (failure,) = (
                o for o in outcomes_of(self.case, low, high) if isinstance(o, ProbeFailure)
            )
            if outcome.kind == failure.kind:
                return change.kind != "recovery"
        if not isinstance(outcome, dict):
            log.warning("Stepping around %s: %s", three[1].label, outcome)
            return None
        if change.metric == RESULT:
            return bool(result_difference(self.case[0], low, middle, self.notes))
        subject = next(subject for subject in self.case if change.metric in subject.metrics)
        if change.finding:
            return halving.is_in_first_half(subject, change.finding, [low, middle, high])
        (timed,) = subject.measure(middle)  # A failure that only repeated calls bring out.
        return isinstance(timed, ProbeFailure) and failure_kind(timed.kind) == change.kind

    def with_commit(self, step: _Located) -> Change:
        try:
            found = self._search_upstream(step, from_earlier=False)
            if found and found.low.release:  # It was there before the version number moved.
                found = self._search_upstream(step, from_earlier=True)
        except JaxwatchError as error:
            if not (step.low.release and step.high.release):
                raise
            self.notes.append(f"No commit was looked for. {error}")
            return step.change
        if not found or found.low.release or found.high.release or _is_minor(found, step):
            self.notes.append("No single commit on upstream's main line is confirmed as the cause.")
            return step.change
        commits = found.change
        change = commits if not (step.low.release and step.high.release) else step.change
        where = f"From {found.low.label} to {found.high.label}: {commits.blame.evidence}"
        blame = commits.blame if change is commits else Blame(commits.blame.layer, where)
        if commits.blame.layer != "jax" and change.blame.layer != "unknown":
            blame = change.blame
        change = dataclasses.replace(change, blame=blame, suspects=commits.suspects)
        if commits.blame.layer not in ("jax", "both") or commits.suspects:
            return change
        title = self.lab.history.git(Line.UPSTREAM).subject(found.high.commit)
        return dataclasses.replace(change, commit=found.high.commit, commit_title=title)

    def _search_upstream(self, step: _Located, from_earlier: bool) -> _Located | None:
        line = spans.commits_between(self.lab.history, step.low, step.high, from_earlier)
        log.info("Searching %d upstream commits that change jax/", len(line) - 2)
        return self.locate(step, line)


def _is_minor(part: _Located, whole: _Located) -> bool:
    small, large = part.change.finding, whole.change.finding
    return bool(small and large and halving.size_of(small) < LEAST_SHARE * halving.size_of(large))
