"""Draws recipes at random, and varies a given one.

The weights follow what people run. None of them follows what is known to have regressed.
"""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from jaxwatch.investigate.hunting.generator.contexts import CONTEXTS, LOOPS
from jaxwatch.investigate.hunting.generator.operations import OPERATIONS, Shape
from jaxwatch.investigate.hunting.generator.recipes import plan_of
from jaxwatch.store.hunts import Context, Recipe

_Choice = TypeVar("_Choice")

# fmt: off
_KINDS = {
    "arithmetic": 20, "function": 20, "reduction": 15, "product": 13, "movement": 12, "indexing": 8,
    "linear algebra": 8, "convolution": 4, "random": 3, "sorting": 3, "cumulative": 3, "fft": 2,
}
_DTYPES = {
    "float32": 50, "float64": 22, "bfloat16": 8, "float16": 2, "int32": 7, "int64": 1,
    "complex64": 7, "complex128": 3,
}
# Each class of shapes with its weight. The first of a class stands for it among neighbours.
_SHAPES: dict[tuple[Shape, ...], int] = {
    ((),): 7,
    ((8,), (2,), (3,), (17,), (64,), (100,)): 10,
    ((4096,), (256,), (1000,), (10_007,), (65_536,), (100_000,)): 12,
    ((1_000_000,), (2_097_152,), (1024, 1024), (1_000_000, 3), (16, 256, 256)): 4,
    ((8, 8), (2, 2), (3, 3), (4, 4), (16, 16)): 9,
    ((128, 128), (32, 32), (64, 64), (100, 100), (256, 256), (512, 512)): 15,
    ((10_000, 4), (100, 3), (1000, 2), (4096, 16), (1024, 64), (100_000, 3)): 11,
    ((32, 512), (3, 1000), (4, 16_384), (16, 64), (64, 256), (128, 1024)): 11,
    ((37, 53), (7, 13), (127, 255), (333, 77), (5, 31, 17)): 5,
    ((8, 64, 64), (100, 3, 3), (1000, 4, 4), (32, 16, 16), (4, 128, 32), (16, 50, 8)): 10,
    ((8, 16, 16, 8), (2, 4, 64, 32), (16, 28, 28, 3), (4, 32, 32, 16)): 4,
    ((2, 4, 8, 16, 16), (4, 4, 4, 4, 4), (2, 16, 16, 16, 3)): 2,
}
_CHAIN_LENGTHS = {1: 38, 2: 36, 3: 19, 4: 7}
# Roughly how many kernels XLA compiles for an operation, where that is more than one.
_KERNELS = {"random": 12, "cumulative": 6, "linear algebra": 4, "sorting": 3, "reduction": 2}
# The innermost context comes first. Those with a loop weigh as much as those without.
_NESTINGS: dict[tuple[str, ...], int] = {
    (): 18, ("vmap",): 9, ("grad",): 8, ("weight_grad",): 3, ("vmap", "grad"): 2,
    ("vmap", "weight_grad"): 2, ("grad", "vmap"): 2, ("remat", "grad"): 2, ("cond",): 2,
    ("cond", "vmap"): 1, ("jvp",): 1,
    ("loop",): 27, ("vmap", "loop"): 3, ("loop", "vmap"): 4, ("loop", "grad"): 6,
    ("loop", "weight_grad"): 3, ("remat", "loop", "grad"): 2, ("grad", "loop"): 2,
    ("cond", "loop"): 1, ("loop", "loop"): 2,
}
# fmt: on
_BATCHES, _STEPS, _UNROLLS = (4, 8, 32, 128, 1000), (4, 16, 64, 256, 1000, 10_000), (2, 4, 8)
_UNROLLED_SHARE, _DONATING_SHARE, _CONSTANTS_SHARE = 0.3, 0.2, 0.3
_LOOP_NANOSECONDS = 1.5e6  # A loop gets as many steps as fit into this.
_USUAL_KERNELS = (
    6  # Compiling is most of a hunt's time, so a program with more is drawn less often.
)
_MOST_OTHER_OPERATIONS = 4


def draw(seed: int, number: int) -> Recipe:
    """Return one program of a seed. It depends on nothing else, such as what has been found."""
    chance = random.Random(f"{seed}/{number}")
    contexts = _contexts(chance)  # They are never drawn again, so that each keeps its share.
    while True:
        shape = _pick(chance, dict.fromkeys(_pick(chance, _SHAPES), 1))
        chain = _with_operations(chance, Recipe((), shape, _pick(chance, _DTYPES)))
        recipe = _with_contexts(chance, chain, contexts)
        if recipe and chance.random() * _kernels(recipe) < _USUAL_KERNELS:
            recipe = _if_it_fits(replace(recipe, donates=chance.random() < _DONATING_SHARE), recipe)
            closing = replace(recipe, has_constants=chance.random() < _CONSTANTS_SHARE)
            return _if_it_fits(closing, recipe)


def simpler(recipe: Recipe) -> list[Recipe]:
    """List the recipes that are one step simpler, the simplest first."""
    plan, operations, contexts = plan_of(recipe), recipe.operations, recipe.contexts
    assert plan
    plain = replace(recipe, donates=False)
    found = [plain, replace(recipe, has_constants=False)]
    for index, step in enumerate(plan.steps):
        found.append(replace(plain, operations=(operations[index],), shape=step.takes))
        shape = recipe.shape if index else step.gives
        rest = operations[:index] + operations[index + 1 :]
        found += [replace(each, operations=rest, shape=shape) for each in (plain, recipe)]
    for index, context in enumerate(contexts):
        without = replace(plain, contexts=contexts[:index] + contexts[index + 1 :])
        found.append(without)
        if context.kind == "vmap" and not index:
            found.append(replace(without, shape=(context.count, *recipe.shape)))
    found.append(replace(recipe, contexts=tuple(replace(c, unroll=1) for c in contexts)))
    found = [_if_it_fits(each, replace(each, has_constants=False)) for each in found]
    kept = (r for r in found if r != recipe and (r.operations or r.contexts) and plan_of(r))
    return sorted(dict.fromkeys(kept), key=_complexity)


def neighbours(recipe: Recipe) -> list[Recipe]:
    """List the recipes that differ from one in only its type, its shape or one operation."""
    return _with_other_types(recipe) + _with_other_shapes(recipe) + _with_other_operations(recipe)


def _complexity(recipe: Recipe) -> int:
    """Count the things that a reader of the program has to take in."""
    unrolled = sum(context.unroll > 1 for context in recipe.contexts)
    options = unrolled + recipe.donates + recipe.has_constants
    return 2 * len(recipe.operations) + 3 * len(recipe.contexts) + options


def _if_it_fits(recipe: Recipe, otherwise: Recipe) -> Recipe:
    return recipe if plan_of(recipe) else otherwise


def _with_other_types(recipe: Recipe) -> list[Recipe]:
    usual = ("float32", "float64", "bfloat16", "int32", "complex64")
    found = (replace(recipe, dtype=dtype) for dtype in usual if dtype != recipe.dtype)
    return [each for each in found if plan_of(each)]


def _with_other_shapes(recipe: Recipe) -> list[Recipe]:
    """One shape of each class, with fewer steps or a smaller batch where it needs that."""
    found = (next(_fitted(replace(recipe, shape=shapes[0])), None) for shapes in _SHAPES)
    return [each for each in found if each and each != recipe]


def _with_other_operations(recipe: Recipe) -> list[Recipe]:
    """The recipe with one operation exchanged for the most common ones of its kind."""
    found = []
    for index, name in enumerate(names := recipe.operations):
        alike = [each for each in OPERATIONS.values() if each.kind == OPERATIONS[name].kind]
        others = (
            replace(recipe, operations=(*names[:index], each.name, *names[index + 1 :]))
            for each in sorted(alike, key=lambda each: -each.weight)
        )
        fitting = [each for each in others if each != recipe and plan_of(each)]
        found += fitting[: max(1, _MOST_OTHER_OPERATIONS // len(names))]
    return found


def _fitted(recipe: Recipe) -> Iterator[Recipe]:
    """Yield the recipe with ever smaller counts, as far as those make it cheap enough."""
    for most in reversed(_STEPS):
        contexts = tuple(replace(c, count=min(c.count, most)) for c in recipe.contexts)
        if plan_of(smaller := replace(recipe, contexts=contexts)):
            yield smaller


def _kernels(recipe: Recipe) -> int:
    count = sum(_KERNELS.get(OPERATIONS[name].kind, 1) for name in recipe.operations)
    for context in recipe.contexts:
        kind = CONTEXTS[context.kind]
        count *= kind.calls * context.unroll * (1 + kind.is_derivative)
    return count


def _with_operations(chance: random.Random, recipe: Recipe) -> Recipe:
    shape = recipe.shape
    for _ in range(_pick(chance, _CHAIN_LENGTHS)):
        fitting = [each for each in OPERATIONS.values() if each.accepts(shape, recipe.dtype)]
        kind = _pick(chance, {each.kind: _KINDS[each.kind] for each in fitting})
        chosen = _pick(chance, {each: each.weight for each in fitting if each.kind == kind})
        shape = chosen.result_shape(shape)
        recipe = replace(recipe, operations=(*recipe.operations, chosen.name))
    return recipe


def _contexts(chance: random.Random) -> list[Context]:
    nesting = _pick(chance, _NESTINGS)
    while True:
        contexts = [_context(chance, name) for name in nesting]
        if plan_of(
            Recipe(("add",), (), "float32", tuple(contexts))
        ):  # Not every loop has a gradient.
            return contexts


def _context(chance: random.Random, name: str) -> Context:
    """Draw a context of one of the nestings. It has no count yet."""
    kind = _pick(chance, LOOPS) if name == "loop" else name
    is_unrolled = CONTEXTS[kind].can_unroll and chance.random() < _UNROLLED_SHARE
    return Context(kind, unroll=_pick(chance, dict.fromkeys(_UNROLLS, 1)) if is_unrolled else 1)


def _with_contexts(chance: random.Random, recipe: Recipe, contexts: list[Context]) -> Recipe | None:
    for context in contexts:
        if context.kind == "vmap":
            context = replace(context, count=_pick(chance, dict.fromkeys(_BATCHES, 1)))
        elif context.kind in LOOPS:
            # An inner loop leaves room for the work of the context around it.
            most = _LOOP_NANOSECONDS / (1 if context is contexts[-1] else 4)
            context = _longest_loop(recipe, context, most)
        recipe = replace(recipe, contexts=(*recipe.contexts, context))
    return recipe if plan_of(recipe) else None


def _longest_loop(inner: Recipe, loop: Context, most_nanoseconds: float) -> Context:
    for count in reversed(_STEPS):
        loop = replace(loop, count=count)
        plan = plan_of(replace(inner, contexts=(*inner.contexts, loop)))
        if plan and plan.nanoseconds <= most_nanoseconds:
            break
    return loop


def _pick(chance: random.Random, weights: Mapping[_Choice, int]) -> _Choice:
    return chance.choices(list(weights), list(weights.values()))[0]
