"""Checks a failure before it counts: it must happen again, with that build running alone."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Verdict, Workload
from jaxwatch.probe.outcome import FailureKind, Outcome

log = logging.getLogger(__name__)

_MORE_RUNS = 5  # After which a failure that did not come back is a mishap.
# Once a run is known to be short, a hang need not be waited out in full again.
_SLOWER_AT_MOST, _SHORTEST_TIMEOUT = 10, 10.0


def failure_verdict(kind: FailureKind | None) -> Verdict:
    """The word for a failure in an answer on a case, where an exception counts as a crash."""
    return kind if kind in ("timeout", "out_of_memory", "wrong_result") else "crash"


def rerun_failures(
    runner: Runner, workload: Workload, builds: Sequence[Build], outcomes: Sequence[Outcome]
) -> list[Outcome]:
    """Run the side that failed again, alone, and return the outcomes that count.

    A failure that is left happens again and again, and on its own side only. A mishap gives way
    to a run that worked, here and in the runner's cache. Two sides that fail only together make
    the runner take turns from then on.
    """
    shares_a_device = runner.builds.conditions.backend != "cpu" and not runner.takes_turns
    if not shares_a_device and all(each.failure for each in outcomes):
        return list(outcomes)
    found = list(outcomes)
    for side, outcome in enumerate(outcomes):
        if outcome.failure in (None, "bad_case") or outcome.frequency:
            continue
        own, other = builds[side], builds[1 - side]
        if shares_a_device and (alone := runner.measure(workload, own)[0]).ran:
            log.info("The two sides cannot share the device, so they take turns from now on.")
            runner.takes_turns, found[side] = True, alone
        else:
            found[side] = _repeated(runner, workload, own, other, outcome)
        runner.correct(outcome, found[side])
    return found


def _repeated(
    runner: Runner, workload: Workload, build: Build, other: Build, failure: Outcome
) -> Outcome:
    seen, others = (runner.experience[workload.subject, each] for each in (build, other))
    seen.failures += 1
    timeout = workload.timeout
    if failure.failure == "timeout":
        workload = _with_short_timeout(runner, workload, other)
    # A hang that comes and goes is common enough for one more look, if that is cheap.
    enough = 3 if workload.timeout < timeout else 2
    in_a_row, success = 1, None
    for _ in range(_MORE_RUNS):
        (outcome,) = runner.measure(workload, build)
        seen.failures += not outcome.ran
        in_a_row, success = (in_a_row, outcome) if outcome.ran else (in_a_row + 1, success)
        if not success and in_a_row >= enough:
            return _counted(failure, in_a_row, in_a_row)
    assert success
    if seen.failures > 1 and not others.failures:
        tried = [runner.measure(workload, other)[0] for _ in range(_MORE_RUNS)]
        others.failures += sum(not each.ran for each in tried)
        if not others.failures:
            return _counted(failure, seen.failures, seen.runs, success)
    runner.mishaps[f"{workload.name} on {build.label}"] = (
        f"it failed in {seen.failures} of {seen.runs} runs"
        + f", and in {others.failures} on {other.label}" * bool(others.failures)
        + f": {failure.reason}"
    )
    return success


def _with_short_timeout(runner: Runner, workload: Workload, working: Build) -> Workload:
    seen = runner.experience[workload.subject, working]
    if not seen.longest_run:
        runner.measure(workload, working)
    limit = max(_SHORTEST_TIMEOUT, _SLOWER_AT_MOST * seen.longest_run)
    return replace(workload, timeout=min(workload.timeout, limit))


def _counted(failure: Outcome, failures: int, runs: int, success: Outcome | None = None) -> Outcome:
    reason = failure.reason
    if failure.failure == "timeout":
        reason = f"it hangs in {failures} of {runs} runs: {reason}"
    elif success:
        reason = f"it fails in {failures} of {runs} runs: {reason}"
    values = success.values if success else failure.values
    return replace(failure, reason=reason, frequency=(failures, runs), values=values)
