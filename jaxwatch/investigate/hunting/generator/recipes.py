"""A generated program as a plain value, and the shapes and the work that follow from it."""

import functools
import math
from dataclasses import dataclass

from jaxwatch.investigate.hunting.generator.contexts import CONTEXTS
from jaxwatch.investigate.hunting.generator.operations import (
    OPERANDS,
    OPERATIONS,
    TYPES,
    Content,
    Shape,
    operand_shape,
)
from jaxwatch.store.hunts import Recipe

# Limits that keep each program cheap to look at.
_MOST_VALUES, _MOST_NANOSECONDS, _HIGHEST_RANK = 4_200_000, 20e6, 6
_MOST_CONSTANT_VALUES = 70_000  # XLA may compute with constants while it compiles, and slowly.
_STEP_NANOSECONDS, _DERIVATIVE_FACTOR = 40, 3


@dataclass(frozen=True)
class Operand:
    """An argument of the program beside `x`."""

    name: str
    content: Content
    shape: Shape


@dataclass(frozen=True)
class Signature:
    """The shapes that a function takes and gives."""

    takes: Shape
    gives: Shape


@dataclass(frozen=True)
class Plan:
    """All that follows from a recipe."""

    steps: tuple[Signature, ...]  # Of each operation.
    operands: tuple[dict[str, Operand], ...]  # Of each operation, by its name in the table.
    levels: tuple[Signature, ...]  # Of the chain, and then of each context around it.
    nanoseconds: float  # A rough guess at one call.

    @property
    def arguments(self) -> list[Operand]:
        return [operand for step in self.operands for operand in step.values()]

    @property
    def weights(self) -> Operand | None:
        """The operand by which a gradient of the weights is taken."""
        return next((o for o in self.arguments if o.content in ("values", "weights")), None)


@functools.lru_cache(maxsize=4096)
def plan_of(recipe: Recipe) -> Plan | None:
    """Work out a recipe's shapes. None if its parts do not fit together, or it is too costly."""
    is_known = set(recipe.operations) <= OPERATIONS.keys() and recipe.dtype in TYPES["all"]
    if not (is_known and all(context.kind in CONTEXTS for context in recipe.contexts)):
        return None
    if not (plan := _with_contexts(recipe, chain) if (chain := _chain(recipe)) else None):
        return None
    shapes = [s for each in (*plan.steps, *plan.levels) for s in (each.takes, each.gives)]
    shapes += [operand.shape for operand in plan.arguments]
    is_small = all(math.prod(s) <= _MOST_VALUES and len(s) <= _HIGHEST_RANK for s in shapes)
    can_donate = plan.levels[-1].takes == plan.levels[-1].gives
    can_close = 0 < sum(math.prod(each.shape) for each in plan.arguments) <= _MOST_CONSTANT_VALUES
    is_possible = can_donate >= recipe.donates and can_close >= recipe.has_constants
    return plan if is_small and is_possible and plan.nanoseconds <= _MOST_NANOSECONDS else None


def _chain(recipe: Recipe) -> Plan | None:
    shape, nanoseconds = recipe.shape, 0.3 * math.prod(recipe.shape)
    steps, operands, names = [], [], list[str]()
    for operation in map(OPERATIONS.__getitem__, recipe.operations):
        if not operation.accepts(shape, recipe.dtype):
            return None
        own = {}
        for name in operation.operands:
            names.append(name)
            number = f"_{names.count(name)}" * (names.count(name) > 1)
            own[name] = Operand(name + number, OPERANDS[name][0], operand_shape(name, shape))
        operands.append(own)
        nanoseconds += operation.nanoseconds(shape)
        steps.append(Signature(shape, operation.result_shape(shape)))
        shape = steps[-1].gives
    return Plan(tuple(steps), tuple(operands), (Signature(recipe.shape, shape),), nanoseconds)


def _with_contexts(recipe: Recipe, chain: Plan) -> Plan | None:
    levels, nanoseconds = list(chain.levels), chain.nanoseconds
    has_gradient = recipe.dtype in TYPES["inexact"] and all(
        OPERATIONS[name].has_gradient for name in recipe.operations
    )
    for context in recipe.contexts:
        kind, inner, count = CONTEXTS[context.kind], levels[-1], context.count
        if kind.is_derivative and not has_gradient:
            return None
        if kind.gives == "weights" and not chain.weights:
            return None
        gives = {
            "result": inner.gives,
            "results": (count, *inner.gives),
            "input": inner.takes,
            "inputs": (count, *inner.takes),
            "weights": chain.weights.shape if chain.weights else (),
        }
        takes = (count, *inner.takes) if kind.takes == "many" else inner.takes
        levels.append(Signature(takes, gives[kind.gives]))
        has_gradient &= kind.has_gradient
        nanoseconds *= _DERIVATIVE_FACTOR if kind.is_derivative else kind.calls
        nanoseconds *= count if kind.repeats_inner else 1
        if kind.loop_weight:
            nanoseconds += count * _STEP_NANOSECONDS * (1 + len(recipe.operations))
    return Plan(chain.steps, chain.operands, tuple(levels), nanoseconds)
