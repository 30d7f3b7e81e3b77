"""Programs that stood out in screening: shrinks them, and says which of them are alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from jaxwatch.analysis.conclusion import FELT, Harm
from jaxwatch.investigate.hunting.generator import drawing
from jaxwatch.investigate.hunting.generator.contexts import LOOPS
from jaxwatch.investigate.hunting.generator.operations import OPERATIONS
from jaxwatch.investigate.hunting.glances import Glance
from jaxwatch.investigate.hunting.screening import Screen
from jaxwatch.metrics import RESULT, STATUS
from jaxwatch.store.hunts import Recipe

_HARMS = {RESULT.name: Harm.RESULT, STATUS.name: Harm.FAILURE}
# A call is repeated, so any rise in it is felt.
_FELT_RISES = {"run_time": 0, "compile_time": FELT["seconds"], "temp_bytes": FELT["bytes"]}
_PLAIN = "arithmetic"


@dataclass(frozen=True, eq=False)
class Suspect:
    """A program that stood out for the worse in one metric."""

    recipe: Recipe
    metric: str
    glance: Glance
    programs: int = 1  # How many screened programs have shrunk to it.

    @property
    def rank(self) -> tuple[Harm, float]:
        if self.metric in _HARMS:
            return _HARMS[self.metric], 1.0
        before, after = self.glance.values[self.metric]
        is_felt = after - before >= _FELT_RISES[self.metric]
        return Harm.FELT if is_felt else Harm.INDICATOR, self.glance.ratio(self.metric)

    @property
    def topic(self) -> tuple[str, frozenset[str]]:
        """What it is about. Until their causes are known, suspects with one topic count as one."""
        return self.metric, kinds_in(self.recipe)


def suspects_among(screen: Screen, recipes: Sequence[Recipe]) -> list[Suspect]:
    looked_at = zip(recipes, screen.look(recipes), strict=True)
    return in_order(Suspect(r, name, glance) for r, glance in looked_at for name in glance.worse)


def in_order(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Join those that are one program, and put the most harmful first."""
    counts, distinct = Counter[tuple[Recipe, str]](), {}
    for each in suspects:
        counts[each.recipe, each.metric] += each.programs
        distinct[each.recipe, each.metric] = each
    joined = (replace(each, programs=counts[key]) for key, each in distinct.items())
    return sorted(joined, key=lambda each: each.rank, reverse=True)


def by_topic(suspects: Iterable[Suspect]) -> list[list[Suspect]]:
    topics: dict[object, list[Suspect]] = {}
    for each in suspects:
        topics.setdefault(each.topic, []).append(each)
    return list(topics.values())


def kinds_in(recipe: Recipe) -> frozenset[str]:
    """The kinds of operation that a program has, and "loop" if it has one."""
    kinds = {OPERATIONS[name].kind for name in recipe.operations} - {_PLAIN}
    kinds |= {"loop" for context in recipe.contexts if context.kind in LOOPS}
    return frozenset(kinds or [_PLAIN])


def shrunk(screen: Screen, suspects: Sequence[Suspect]) -> list[Suspect]:
    """Take from each program for as long as most of its change remains.

    All take their steps together, so that one process tries a simpler version of each.
    """
    smallest = {each: each for each in suspects}
    untried = {each: drawing.simpler(each.recipe) for each in suspects}
    while tries := {each: left.pop(0) for each, left in untried.items() if left}:
        glances = screen.look(list(tries.values()))
        for (first, recipe), glance in zip(tries.items(), glances, strict=True):
            if first.metric in glance.worse and glance.has_most_of(first.glance, first.metric):
                smallest[first] = replace(first, recipe=recipe, glance=glance)
                untried[first] = drawing.simpler(recipe)
    return list(smallest.values())
