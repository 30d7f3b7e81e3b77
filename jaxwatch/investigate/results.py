"""Whether a workload computes the same on two builds."""

from dataclasses import dataclass, replace

from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RESULT
from jaxwatch.model import Build, Comparison, Workload
from jaxwatch.probe.arrays import difference
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import Task

UNREPEATABLE = "it differs from run to run, so it cannot be compared"
_SECONDS_WITHOUT_JIT = 20.0


@dataclass(frozen=True)
class Difference:
    """How two builds' results differ. It has no words where they do not, or cannot be told to."""

    words: str = ""
    is_unrepeatable: bool = False


def compare_results(runner: Runner, workload: Workload, base: Build, head: Build) -> Comparison:
    """Compare what a workload computes. A change says who agrees with itself without jit."""
    same = Comparison(workload.placeholder_series(RESULT), base, head, "unchanged")
    if not all(each.get("result") for each in runner.measure_once(workload, base, head)):
        is_script = workload.subject.runs_whole
        why = "what a script prints or saves is not looked at" if is_script else "it gives none"
        return replace(same, verdict="skipped", reason=why)
    if (found := result_difference(runner, workload, base, head)).is_unrepeatable:
        return replace(same, verdict="skipped", reason=UNREPEATABLE)
    if not found.words:
        return same
    jitted = runner.measure(workload.doing(Task.VALUES), base, head)
    brief = replace(workload, timeout=min(workload.timeout, _SECONDS_WITHOUT_JIT))
    eager = runner.measure(brief.doing(Task.VALUES_WITHOUT_JIT), base, head)
    reason = found.words
    if all(outcome.ran for outcome in (*jitted, *eager)):
        labels = (base.label, head.label)
        labels = labels if base.label != head.label else ("the first side", "the second side")
        sides = zip(labels, jitted, eager, strict=True)
        agreeing = [label for label, *both in sides if not differs(workload, *both)]
        who = ("Neither side agrees", f"Only {''.join(agreeing)} agrees", "Each side agrees")
        reason += f". {who[len(agreeing)]} with its own result without jit"
    return replace(same, verdict="result_changed", reason=reason)


def result_difference(runner: Runner, workload: Workload, base: Build, head: Build) -> Difference:
    """The difference between two builds' results, which counts if each side repeats its own."""
    digests = [each.get("result") for each in runner.measure_once(workload, base, head)]
    if None in digests or digests[0] == digests[1]:
        return Difference()
    values = workload.doing(Task.VALUES)
    first = runner.measure(values, base, head)
    if not (words := differs(workload, *first)) and all(each.ran for each in first):
        return Difference()
    for both in zip(first, runner.measure(values, base, head), strict=True):
        if not all(each.ran for each in both) or differs(workload, *both):
            return Difference(is_unrepeatable=True)
    return Difference(words or "")


def differs(workload: Workload, old: Outcome, new: Outcome, *, key: str = "result") -> str | None:
    """How two outcomes of the task VALUES differ. None too where either has no values."""
    if not (old.ran and new.ran):
        return None
    tolerance = old.get("tolerance") if workload.tolerance is None else workload.tolerance
    return difference(old.get(key), new.get(key), tolerance)
