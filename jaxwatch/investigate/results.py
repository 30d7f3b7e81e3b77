"""Whether a workload computes the same on two builds."""

from dataclasses import dataclass, replace

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.script_results import ProgramResults, program_results
from jaxwatch.investigate.survey import Survey
from jaxwatch.metrics import RESULT
from jaxwatch.model import Build, Comparison, Verdict, Workload
from jaxwatch.probe.arrays import Arrays, difference, other_update, unsteady
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.tasks import Task

UNREPEATABLE = "it differs from run to run, so it cannot be compared"
SAMPLED = "only evenly spaced values were compared, and those agree"
_UNREADABLE = "its values cannot be read"
_NO_PROGRAM = "no program gave a result on both sides, and what a script prints is not looked at"
_SECONDS_WITHOUT_JIT = 20.0


@dataclass(frozen=True)
class Difference:
    """How two builds' results differ. It has no words where they do not, or cannot be told to."""

    words: str = ""
    why_unsure: str = ""  # Where some or all of it could not be compared.
    is_lost: bool = False  # Whether a change that matters can hide behind that.


def compare_results(
    runner: Runner, workload: Workload, base: Build, head: Build
) -> tuple[Comparison, list[NotCompared]]:
    """Compare what a workload computes, and list the programs whose results have no verdict."""
    same = Comparison(workload.placeholder_series(RESULT), base, head, "unchanged")
    if not workload.subject.runs_whole:
        return _of_a_case(runner, workload, same), []
    found = program_results(runner, workload, base, head)
    left_out = [
        NotCompared(f"the result of {name}", why, matters=name in found.doubtful)
        for name, why in found.not_compared.items()
    ]
    return _of_a_script(runner, workload, same, found), left_out


def _of_a_case(runner: Runner, workload: Workload, same: Comparison) -> Comparison:
    """A change says who agrees with itself without jit."""
    base, head = same.base, same.head
    if not runner.measure_once(workload, base)[0].get("result"):
        return replace(same, verdict="skipped", reason="it gives none")
    if not (found := result_difference(runner, workload, base, head)).words:
        verdict: Verdict = "lost" if found.is_lost else "skipped"
        is_sure = not found.why_unsure
        return same if is_sure else replace(same, verdict=verdict, reason=found.why_unsure)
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


def _of_a_script(
    runner: Runner, workload: Workload, same: Comparison, found: ProgramResults
) -> Comparison:
    """The first program whose result changed is the finding, since later ones may follow it."""
    if found.failure:
        return replace(same, verdict="lost", reason=f"{_UNREADABLE}: {found.failure}")
    if not found.changed:
        return same if found.same else replace(same, verdict="skipped", reason=_NO_PROGRAM)
    (name, words), *later = found.changed.items()
    if later:
        words += f". {len(later)} later program{'s differ' if later[1:] else ' differs'} too"
    place = Survey.of(runner, workload, same.base, same.head).programs[1][name].get("place", "")
    series = replace(same.series, program=name, place=place)
    return replace(same, series=series, verdict="result_changed", reason=words)


def result_difference(runner: Runner, workload: Workload, base: Build, head: Build) -> Difference:
    """The difference between two builds' results, in the arrays that the base repeats."""
    old, new = runner.measure_once(workload, base, head)
    if workload.subject.runs_whole and old.ran and new.ran:
        found = program_results(runner, workload, base, head)
        unsure = found.failure or "".join(found.not_compared[name] for name in found.doubtful[:1])
        return Difference(next(iter(found.changed.values()), ""), unsure * (not found.changed))
    if not (old.get("result") and new.ran) or old.get("result") == new.get("result"):
        return Difference()
    values = workload.doing(Task.VALUES)
    runs = runner.measure(values, base, head)
    if differs(workload, *runs):
        # The base three times in all, since a value such as a duration can repeat by chance.
        runs += runner.measure(values, base, head) + runner.measure(values, base)
    if failed := next((each for each in runs if not each.ran), None):
        return Difference(why_unsure=f"{_UNREADABLE}: {failed.reason}", is_lost=True)
    before, after, *repeats = _results(*runs)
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
    if not (words := _how(runs[0], steady[0], steady[1], tolerance)):
        return Difference(why_unsure=UNREPEATABLE)
    is_racy = unsteady(steady[1], steady[2], tolerance)
    return Difference(words + ". Only the second side differs from run to run" * bool(is_racy))


def differs(workload: Workload, old: Outcome, new: Outcome, *, key: str = "result") -> str | None:
    """How two outcomes of the task VALUES differ. None too where either has no values."""
    if not (old.ran and new.ran):
        return None
    tolerance = _tolerance(workload, old)
    if key != "result":
        return difference(old.get(key), new.get(key), tolerance)
    before, after = _results(old, new)
    return _how(old, before, after, tolerance)


def _results(*runs: Outcome) -> list[Arrays]:
    """Each run's arrays, with those of a second call if that gave others in any run."""
    seconds = [each.get("second_result") for each in runs]
    if None in seconds or not any(seconds):
        return [each.get("result") for each in runs]
    return [
        [*first, *(each | {"name": f"{each['name']} of call no. 2"} for each in second or first)]
        for first, second in zip((each.get("result") for each in runs), seconds, strict=True)
    ]


def _how(base: Outcome, before: Arrays, after: Arrays, tolerance: float | None) -> str | None:
    found = difference(before, after, tolerance)
    if found or tolerance is not None:
        return found
    return other_update(base.get("inputs") or [], before, after)


def _tolerance(workload: Workload, values: Outcome) -> float | None:
    return values.get("tolerance") if workload.tolerance is None else workload.tolerance
