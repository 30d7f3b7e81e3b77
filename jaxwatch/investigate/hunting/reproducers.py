"""A family as one sentence that a user can hold against their code, and as a script."""

import ast
import re
import textwrap
from collections.abc import Iterable, Sequence

from jaxwatch.investigate.hunting.generator.contexts import CONTEXTS
from jaxwatch.investigate.hunting.generator.recipes import plan_of
from jaxwatch.investigate.hunting.generator.source import expressions_of, source_of
from jaxwatch.metrics import RESULT, ratio_of
from jaxwatch.store.hunts import Family, Recipe
from jaxwatch.workloads import standalone

_TIMES = {"run_time": "runs {} times slower", "compile_time": "compiles {} times slower"}
_FAILURES = {"timeout": "hangs", "out_of_memory": "runs out of memory"}
_MOST_LISTED, _LONGEST_CODE, _LINE_LENGTH = 4, 60, 96


def sentence_on(family: Family, head: str) -> str:
    """Say what got worse, since when, and which variations of it have that too and which not."""
    recipe = family.recipe
    operations = " then ".join(_operations(recipe)) or "plain arithmetic"
    contexts = [
        CONTEXTS[each.kind].words + f" with `unroll={each.unroll}`" * (each.unroll > 1)
        for each in recipe.contexts
    ]
    contexts += ["with its input donated"] * recipe.donates
    around = ", ".join(contexts + ["with its other arrays as constants"] * recipe.has_constants)
    array = f"{recipe.dtype}{list(recipe.shape)}" if recipe.shape else f"{recipe.dtype} scalars"
    subject = f"{operations} on {array}{_weights(recipe)}" + f", {around}," * bool(around)
    start = f"Since {family.first_bad}" if family.first_bad else f"On {head}"
    hits, spares = (_variations(recipe, each) for each in (family.hits, family.spares))
    reach = [f"it also hits {hits}"] * bool(hits) + [f"it spares {spares}"] * bool(spares)
    return "; ".join([f"{start}, {subject} {_effect(family)}", *reach]) + "."


def program_in(sentence: str) -> str | None:
    """Return the program that such a sentence is about, without what one release did to it."""
    found = re.match(
        r"(?:Since|On) \S+, (.+?),? (?:runs|compiles|needs|gives|hangs|fails)\b", sentence
    )
    return found[1] if found else None


def script_of(family: Family, constants: str = "") -> str:
    """Return a case file that also runs by itself, and then prints the figure that changed."""
    text = textwrap.fill(family.sentence, _LINE_LENGTH) + "\n"
    docstring = ast.unparse(ast.Module([ast.Expr(ast.Constant(text))], []))
    imports, _, rest = source_of(family.recipe).partition("\n\n\n")
    header = "\n\n".join(filter(None, [docstring, imports, constants]))
    return standalone.with_ending(f"{header}\n\n\n{rest}", family.metric)


def _operations(recipe: Recipe) -> list[str]:
    """Each operation's code, or its name where the code is too long for a sentence."""
    return [
        f"`{code}`" if len(code) <= _LONGEST_CODE else name.replace("_", " ")
        for name, code in zip(recipe.operations, expressions_of(recipe), strict=True)
    ]


def _weights(recipe: Recipe) -> str:
    """The shapes of the weights, on which the cost of a product depends as much as on its input."""
    plan = plan_of(recipe)
    assert plan
    weights = (each for each in plan.arguments if each.content == "weights")
    return "".join(f" and `{each.name}` of shape {list(each.shape)}" for each in weights)


def _effect(family: Family) -> str:
    if family.metric == RESULT.name:
        return "gives another result"
    if not family.values:
        return _FAILURES.get(family.verdict, "fails")
    if family.metric not in _TIMES:  # A ratio hides whether the bytes are worth a thought.
        before, after = (f"{size / 1e6:,.1f} MB" for size in family.values)
        return f"needs {after} of temporary memory where it needed {before}"
    ratio = family.ratio or ratio_of(*family.values)
    return _TIMES[family.metric].format(f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}")


def _variations(recipe: Recipe, others: Sequence[Recipe]) -> str:
    """Name what sets each of the others apart: its type, its shape or one operation."""
    dtypes = (each.dtype for each in others if each.dtype != recipe.dtype)
    shapes = [each.shape for each in others if each.shape != recipe.shape]
    names = (name for each in others for name in each.operations if name not in recipe.operations)
    groups = [
        _listed("", dtypes),
        "scalars" * (() in shapes),
        _listed("the shape{} ", (str(list(shape)) for shape in shapes if shape)),
        _listed("the operation{} ", (name.replace("_", " ") for name in names)),
    ]
    return ", ".join(filter(None, groups))


def _listed(heading: str, words: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(words))[:_MOST_LISTED] or [""]
    if not first:
        return last and heading.format("") + last
    return f"{heading.format('s')}{', '.join(first)} and {last}"
