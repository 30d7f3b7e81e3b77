"""Whether a script's programs compute the same on two builds, given the same inputs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.survey import Survey, can_replay, saved_by
from jaxwatch.model import Build, Workload
from jaxwatch.probe.recorded import BesideAnother
from jaxwatch.probe.tasks import Task

# Coarse rounding errs 16 times as much as a build does, so this leaves a wide margin.
_BEYOND_ROUNDING = 10

_AMPLIFIED = "it amplifies rounding, so that its two results differ although neither is wrong"
_UNTOLD = "its results differ, and it cannot be replayed to see whether rounding explains that"
_OTHER_INPUTS = "it got other inputs on the two sides, which cannot be exchanged"
_HALF = "JAX chooses what it hands on, as half of a gradient outside jit"
_UNREPEATABLE = "it differs from run to run on the first side"
_OTHER_CONSTANTS = "it closes over arrays that earlier programs made, and that differ"
_NOT_KEPT = "its inputs or outputs could not be kept"


@dataclass
class ProgramResults:
    """What came of comparing the first call of each program."""

    changed: dict[str, str] = field(default_factory=dict)  # How, by name, in the order of the run.
    not_compared: dict[str, str] = field(default_factory=dict)  # Why not.
    same: int = 0
    failure: str = ""  # Why none of those that differ could be looked at.

    @property
    def doubtful(self) -> list[str]:
        """The programs whose results differ for a reason that is not known."""
        return [name for name, why in self.not_compared.items() if why == _UNTOLD]


def program_results(runner: Runner, workload: Workload, base: Build, head: Build) -> ProgramResults:
    """Compare the outputs that the two traced runs have saved, and replay where that is unfair."""
    survey, found = Survey.of(runner, workload, base, head), ProgramResults()
    old, new = survey.programs
    found.not_compared |= dict.fromkeys(survey.unmatched(), "the two sides compile other programs")
    differing = []
    for name in (name for name in survey.matched() if old[name]["calls"] and new[name]["calls"]):
        if not all(side[name].get(kind) for side in (old, new) for kind in ("inputs", "outputs")):
            found.not_compared[name] = _NOT_KEPT
        elif old[name]["outputs"] == new[name]["outputs"]:
            found.same += 1
        else:
            differing.append(name)
    if differing:
        _Examiner(runner, workload, survey, base, head, found).examine(differing)
    found.not_compared = {
        name: why
        for name, why in found.not_compared.items()
        if name not in old or not survey.is_small(name)
    }
    return found


def moves_with_the_jaxlib(
    runner: Runner, workload: Workload, program: str, older: Build, newer: Build
) -> bool | None:
    """Whether the newer jaxlib alone gives another result for the older side's lowered text."""
    if not can_replay(runner, workload, program, older):
        return None
    saved = saved_by(runner, workload, older)
    own, other = (
        each.get(program)
        for each in runner.measure(saved.doing(Task.REPLAYED_RESULTS, [program]), older, newer)
    )
    # If its own jaxlib does not repeat the result, the options that jax chose take part.
    return None if own is None or other is None or any(own) else any(other)


@dataclass
class _Examiner:
    """Finds out why the saved outputs of some programs are not the same to the bit."""

    runner: Runner
    workload: Workload
    survey: Survey
    base: Build
    head: Build
    found: ProgramResults

    def examine(self, names: list[str]) -> None:
        old, new = (self.runner.recording(self.workload, b) for b in (self.base, self.head))
        crossed = tuple(filter(self._may_be_crossed, names))
        subject = BesideAnother(new, old, crossed, self.workload.tolerance)
        asked = replace(self.workload, subject=subject).doing(Task.SAVED_RESULTS, names)
        (outcome,) = self.runner.measure_once(asked, self.head)
        if not outcome.ran:
            self.found.failure = outcome.reason
            return
        for name in names:
            seen = outcome.get(name)
            if not seen["words"]:
                self.found.same += 1
            elif why := self._excuse(name, seen):
                self.found.not_compared[name] = why
            else:
                self.found.changed[name] = seen["words"]

    def _may_be_crossed(self, name: str) -> bool:
        """Whether the second side's program surely takes the first side's inputs in their order."""
        old, new = (side[name] for side in self.survey.programs)
        if old["inputs"] == new["inputs"]:
            return False
        is_jaxs_own = any(self.survey.either(name, fact) for fact in ("is_jaxs", "is_half"))
        is_alike = old["digest"] == new["digest"] or (
            not is_jaxs_own and old["used_arguments"] == new["used_arguments"]
        )
        return bool(is_alike) and can_replay(self.runner, self.workload, name, self.head)

    def _excuse(self, name: str, seen: dict[str, Any]) -> str | None:
        """Why a difference is no finding, with the cheapest checks first."""
        old, new = (side[name] for side in self.survey.programs)
        is_one_text = old["digest"] == new["digest"]
        if not seen["had_the_same_inputs"]:
            return _OTHER_INPUTS
        if self.survey.either(name, "is_half") and not is_one_text:
            return _HALF
        if seen["has_other_constants"] and self._follows_a_difference(name):
            return _OTHER_CONSTANTS
        if self.found.changed:  # The first is the finding, and the others are only counted.
            return self._by_rounding(name, seen["gaps"])
        return self._by_rounding(name, seen["gaps"]) or self._by_chance(name)

    def _follows_a_difference(self, name: str) -> bool:
        """Whether an earlier program may have left other values behind on the two sides."""
        old, new = self.survey.programs
        earlier = list(old)[: list(old).index(name)]
        return any(
            each not in new or old[each].get("outputs") != new[each].get("outputs")
            for each in earlier
        ) or any(old[each]["calls"] > 1 and not self.survey.is_small(each) for each in earlier)

    def _by_rounding(self, name: str, gaps: list[float]) -> str | None:
        moved = None
        if can_replay(self.runner, self.workload, name, self.base):
            asked = saved_by(self.runner, self.workload, self.base).doing(
                Task.COARSE_RESULTS, [name]
            )
            moved = self.runner.measure_once(asked, self.base)[0].get(name)
        if not moved or len(moved) != len(gaps):
            # Without a loop no chain is long, and no rounding makes a NaN or another shape.
            is_plain = math.inf in gaps or not self.survey.either(name, "has_loop")
            return None if is_plain else _UNTOLD
        apart = [(gap, noise) for gap, noise in zip(gaps, moved, strict=True) if gap]
        # Once one output has drifted away, a count or an index beside it may follow or not.
        has_drifted = any(gap <= _BEYOND_ROUNDING * noise for gap, noise in apart)
        is_beyond = any(
            gap > _BEYOND_ROUNDING * noise and (noise or gap == math.inf or not has_drifted)
            for gap, noise in apart
        )
        return None if is_beyond else _AMPLIFIED

    def _by_chance(self, name: str) -> str | None:
        """Run the first side again, since a script may draw from the clock or the system."""
        again = self.runner.measure_again(self.workload.doing(Task.PROGRAMS), self.base)
        first, second = self.survey.programs[0][name], (again.get("programs") or {}).get(name)
        is_repeated = (
            second
            and second["digest"] == first["digest"]
            and (second["inputs"] != first["inputs"] or second["outputs"] == first["outputs"])
        )
        return None if is_repeated else _UNREPEATABLE
