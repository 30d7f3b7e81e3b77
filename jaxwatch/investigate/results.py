"""Whether a workload computes the same on two builds."""

from dataclasses import dataclass, replace

from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RESULT
from jaxwatch.model import Build, Comparison, Verdict, Workload
from jaxwatch.probe.arrays import difference, unsteady
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import Task

UNREPEATABLE = "it differs from run to run, so it cannot be compared"
SAMPLED = "only evenly spaced values were compared, and those agree"
_UNREADABLE = "its values cannot be read"
_SECONDS_WITHOUT_JIT = 20.0


@dataclass(frozen=True)
class Difference:
    """How two builds' results differ. It has no words where they do not, or cannot be told to."""

    words: str = ""
    why_unsure: str = ""  # Where some or all of it could not be compared.


def compare_results(runner: Runner, workload: Workload, base: Build, head: Build) -> Comparison:
    """Compare what a workload computes. A change says who agrees with itself without jit."""
    same = Comparison(workload.placeholder_series(RESULT), base, head, "unchanged")
    if not runner.measure_once(workload, base)[0].get("result"):
        is_script = workload.subject.runs_whole
        why = "what a script prints or saves is not looked at" if is_script else "it gives none"
        return replace(same, verdict="skipped", reason=why)
    if not (found := result_difference(runner, workload, base, head)).words:
        verdict: Verdict = "lost" if found.why_unsure.startswith(_UNREADABLE) else "skipped"
        return replace(same, verdict=verdict, reason=found.why_unsure) if found.why_unsure else same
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
    """The difference between two builds' results, in the arrays that the base repeats."""
    old, new = runner.measure_once(workload, base, head)
    if not (old.get("result") and new.ran) or old.get("result") == new.get("result"):
        return Difference()
    values = workload.doing(Task.VALUES)
    runs = runner.measure(values, base, head)
    if differs(workload, *runs):
        # The base three times in all, since a value such as a duration can repeat by chance.
        runs += runner.measure(values, base, head) + runner.measure(values, base)
    if failed := next((each for each in runs if not each.ran), None):
        return Difference(why_unsure=f"{_UNREADABLE}: {failed.reason}")
    before, after, *repeats = (each.get("result") for each in runs)
    if not repeats:
        is_sampled = any(array["stride"] > 1 for array in before)
        return Difference(why_unsure=SAMPLED * is_sampled)
    tolerance = _tolerance(workload, runs[0])
    noisy = unsteady(before, repeats[0], tolerance) | unsteady(before, repeats[2], tolerance)
    if any(differs(workload, runs[0], again, key="inputs") for again in runs[2::2]):
        return Difference(why_unsure=UNREPEATABLE)
    if noisy:  # Then others may come close by chance, so only those that repeat exactly count.
        noisy |= unsteady(before, repeats[0], 0) | unsteady(before, repeats[2], 0)
    steady = [[a for a in side if a["name"] not in noisy] for side in (before, after, repeats[1])]
    if not (words := difference(steady[0], steady[1], tolerance)):
        return Difference(why_unsure=UNREPEATABLE)
    is_racy = unsteady(steady[1], steady[2], tolerance)
    return Difference(words + ". Only the second side differs from run to run" * bool(is_racy))


def differs(workload: Workload, old: Outcome, new: Outcome, *, key: str = "result") -> str | None:
    """How two outcomes of the task VALUES differ. None too where either has no values."""
    if not (old.ran and new.ran):
        return None
    return difference(old.get(key), new.get(key), _tolerance(workload, old))


def _tolerance(workload: Workload, values: Outcome) -> float | None:
    return values.get("tolerance") if workload.tolerance is None else workload.tolerance
