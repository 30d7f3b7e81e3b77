"""Takes one cheap look at each of many programs on two builds, many to a process."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.investigate.hunting import glances
from jaxwatch.investigate.hunting.generator.source import reference_of, source_of
from jaxwatch.investigate.hunting.glances import THRESHOLDS, Glance
from jaxwatch.investigate.hunting.logbook import Logbook, identity_of
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Workload
from jaxwatch.probe.batch import Batch
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.tasks import Task
from jaxwatch.store.hunts import Recipe

BATCH_SIZE = 40  # A process keeps all its programs and their inputs until it has timed them.
SECONDS_EACH = 20.0
_FIRST_TURNS, _SECOND_TURNS = 3, 12  # Few programs get a second look, so it can be longer.
_NUDGE = 8  # In roundings of the program's own type.
_LINE = TypeAdapter(tuple[str, Glance])


class Screen:
    """Looks at programs on a base and a head, and at none of them twice."""

    def __init__(self, runner: Runner, base: Build, head: Build, logbooks: Path) -> None:
        self._runner, self._base, self._head = runner, base, head
        ends = short_digest(*(identity_of(runner.builds, build) for build in (base, head)))
        self._logbook = Logbook(logbooks / f"glances-of-{ends}.jsonl", _LINE)

    def has_seen(self, recipe: Recipe) -> bool:
        return _key(recipe) in self._logbook.entries

    def look(self, recipes: Sequence[Recipe]) -> list[Glance]:
        new = [recipe for recipe in dict.fromkeys(recipes) if not self.has_seen(recipe)]
        for start in range(0, len(new), BATCH_SIZE):
            found = self._look_at_batch(new[start : start + BATCH_SIZE])
            self._logbook.add({_key(recipe): glance for recipe, glance in found.items()})
        return [self._logbook.entries[_key(recipe)] for recipe in recipes]

    def _look_at_batch(self, recipes: Sequence[Recipe]) -> dict[Recipe, Glance]:
        runner, ends = self._runner, (self._base, self._head)
        looks = dict(
            zip(recipes, looks_at(runner, list(map(source_of, recipes)), ends), strict=True)
        )
        found = {recipe: _glance(*both) for recipe, both in looks.items()}
        # A short call can be slow for a whole process, so a second one must agree.
        again = [recipe for recipe in recipes if found[recipe].needs_another_look]
        swapped = looks_at(runner, list(map(source_of, again)), ends[::-1], _SECOND_TURNS)
        for recipe, (new, old) in zip(again, swapped, strict=True):
            found[recipe] = found[recipe].joined(_glance(old, new))
        # Integers are exact, and need no reference.
        doubted = [r for r in recipes if found[r].result == "changed" and looks[r][0]["epsilon"]]
        texts = [reference_of(recipe, nudge) for recipe in doubted for nudge in (0, _NUDGE)]
        references = iter(looks_at(runner, texts, ends[:1], turns=0))
        for recipe in doubted:
            four = [*looks[recipe], *next(references), *next(references)]
            if all("result" in look for look in four):
                result = glances.by_reference(*(look["result"] for look in four))
                found[recipe] = replace(found[recipe], result=result)
        return found


def looks_at(
    runner: Runner, texts: Sequence[str], builds: Sequence[Build], turns: int = _FIRST_TURNS
) -> list[list[Values]]:
    """Return for each program what each build gives. One that ends its process fails alone."""
    if not texts:
        return []
    batch = Batch("", tuple(texts), SECONDS_EACH, turns)
    timeout = SECONDS_EACH * (len(texts) + 2)
    outcomes = runner.measure(Workload("screening", batch, (), timeout, task=Task.SCREEN), *builds)
    failed = [(o, build) for o, build in zip(outcomes, builds, strict=True) if not o.ran]
    for outcome, build in failed:
        if outcome.get("reached") is None:
            raise JaxwatchError(f"{build.label} runs no program at all: {outcome.reason}")
    if not failed or len(texts) == 1:
        sides = [o.get("looks") if o.ran else [{"failure": o.reason}] for o in outcomes]
        return list(map(list, zip(*sides, strict=True)))
    index = failed[0][0].get("reached")
    others = looks_at(runner, [*texts[:index], *texts[index + 1 :]], builds, turns)
    return [*others[:index], *looks_at(runner, [texts[index]], builds, turns), *others[index:]]


def _glance(old: Values, new: Values) -> Glance:
    failures = old.get("failure", ""), new.get("failure", "")
    primitives = tuple(new.get("primitives") or old.get("primitives", ()))
    if any(failures):
        return Glance(failures=failures, primitives=primitives)
    values = {name: (old[name], new[name]) for name in THRESHOLDS if name in old and name in new}
    differs = glances.is_beyond_rounding(old["result"], new["result"], old["epsilon"])
    return Glance(values, failures, "changed" if differs else "same", primitives)


def _key(recipe: Recipe) -> str:
    """It is a digest of the code, so that an edit of the generator leaves nothing stale."""
    return short_digest(source_of(recipe))
