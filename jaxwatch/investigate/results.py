"""Whether a workload computes the same on two builds."""

from dataclasses import replace

from jaxwatch.analysis.results import difference
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.metrics import RESULT
from jaxwatch.model import Build, Comparison, Workload
from jaxwatch.probe.client import Outcome

UNREPEATABLE = "differs from run to run, so it cannot be compared"
_SECONDS_WITHOUT_JIT = 20.0


def result_change(
    runner: Runner, workload: Workload, base: Build, head: Build, notes: list[str]
) -> Comparison | None:
    """The change in its result, if there is one and each side repeats its own."""
    if not (found := result_difference(runner, workload, base, head, notes)):
        return None
    jitted = runner.measure(replace(workload, task="values"), base, head)
    timeout = min(workload.timeout, _SECONDS_WITHOUT_JIT)
    eager = runner.measure(
        replace(workload, task="values_without_jit", timeout=timeout), base, head
    )
    if all(isinstance(outcome, dict) for outcome in (*jitted, *eager)):
        labels = (base.label, head.label)
        labels = labels if base.label != head.label else ("the first side", "the second side")
        sides = zip(labels, jitted, eager, strict=True)
        agreeing = [label for label, *both in sides if not differs(workload, *both)]
        who = {
            0: "Neither side agrees",
            1: f"Only {''.join(agreeing)} agrees",
            2: "Each side agrees",
        }
        found += f". {who[len(agreeing)]} with its own result without jit"
    return Comparison(workload.whole(RESULT), base, head, "result_changed", reason=found)


def result_difference(
    runner: Runner, workload: Workload, base: Build, head: Build, notes: list[str]
) -> str | None:
    unrepeatable = f"The result of {workload.name} {UNREPEATABLE}."
    digests = [value_in(each, "result") for each in runner.measure_once(workload, base, head)]
    if unrepeatable in notes or None in digests or digests[0] == digests[1]:
        return None
    values = replace(workload, task="values")
    first = runner.measure(values, base, head)
    if not (found := differs(workload, *first)) and all(isinstance(each, dict) for each in first):
        return None
    for both in zip(first, runner.measure(values, base, head), strict=True):
        if not all(isinstance(each, dict) for each in both) or differs(workload, *both):
            notes.append(unrepeatable)
            return None
    return found


def differs(workload: Workload, old: Outcome, new: Outcome, *, key: str = "result") -> str | None:
    """How two answers of the task "values" differ. None too where either is missing."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None
    tolerance = old.get("tolerance") if workload.tolerance is None else workload.tolerance
    return difference(old[key], new[key], tolerance)
