"""Writes a recipe out as the text of a case file."""

import ast
import functools
import math
import textwrap
from dataclasses import replace

from jaxwatch.investigate.hunting.generator.contexts import CONTEXTS
from jaxwatch.investigate.hunting.generator.operations import (
    OPERATIONS,
    TYPES,
    Shape,
    lengths_of,
)
from jaxwatch.investigate.hunting.generator.recipes import Operand, Plan, Signature, plan_of
from jaxwatch.store.hunts import Context, Recipe

_NEEDING_X64 = ("float64", "int64", "complex128")
_X64 = 'jax.config.update("jax_enable_x64", True)'
_IN_DOUBLE_PRECISION = """
{x64}


def build(plain=build):
    fn, args = plain()
    rng = np.random.default_rng(1)

    def widened(a):
        if not jnp.issubdtype(a.dtype, jnp.inexact):
            return a
        error = {nudge} * float(jnp.finfo(a.dtype).eps) * rng.uniform(-1, 1, a.shape)
        return np.asarray(a.astype("complex128" if np.iscomplexobj(a) else "float64") * (1 + error))

    return fn, tuple(map(widened, args))
"""


@functools.lru_cache(maxsize=16_384)
def source_of(recipe: Recipe) -> str:
    """Return the program as a case file that needs only JAX and NumPy."""
    plan = plan_of(recipe)
    assert plan
    others = "".join(f", {operand.name}" for operand in plan.arguments)
    names = [f"level_{depth}" for depth in range(len(plan.levels))]
    names[0], names[-1] = "compute", "program"
    bodies = ["".join(f"x = {line}\n" for line in expressions_of(recipe)) + "return x"]
    for context, name, inner in zip(recipe.contexts, names, plan.levels, strict=False):
        bodies.append(_around(context, f"{name}({{}}{others})", inner, recipe, plan))
    functions = [
        f"def {name}(x{others}):\n{_indented(body)}"
        for name, body in zip(names, bodies, strict=True)
    ]
    if any("mix(" in body for body in bodies):
        functions.insert(1, _mix(recipe.dtype))
    functions.append(_build(recipe, plan))
    code = "\n\n\n".join(functions)
    imports = "import jax\nimport jax.numpy as jnp\nimport numpy as np"
    header = [imports + "\nfrom jax import lax" * ("lax." in code)]
    header += [_X64] * (recipe.dtype in _NEEDING_X64) + ["DONATE = (0,)"] * recipe.donates
    return "\n\n".join(header) + f"\n\n\n{code}\n"


def reference_of(recipe: Recipe, nudge: float = 0) -> str:
    """Return the program in double precision, on inputs that are off by `nudge` roundings."""
    with_arguments = replace(recipe, has_constants=False)  # Only arguments can be widened.
    return source_of(with_arguments) + "\n" + _IN_DOUBLE_PRECISION.format(x64=_X64, nudge=nudge)


def expressions_of(recipe: Recipe) -> list[str]:
    """Return the code of each operation."""
    plan = plan_of(recipe)
    assert plan
    return [
        OPERATIONS[name].code.format(
            dtype=recipe.dtype,
            **lengths_of(step.takes),
            **{key: operand.name for key, operand in operands.items()},
        )
        for name, step, operands in zip(recipe.operations, plan.steps, plan.operands, strict=True)
    ]


def _around(context: Context, call: str, inner: Signature, recipe: Recipe, plan: Plan) -> str:
    """The body of a context's function. `call` calls the inner one, on what goes in its braces."""
    kind = CONTEXTS[context.kind]
    fits = not kind.repeats_inner or inner.gives in (inner.takes, ())
    macros = {
        "INNER": call,
        "MIX": "mix({}, {})" if fits else "mix({}, {}.sum())",
        "SQUARE": "jnp.abs({}) ** 2" if recipe.dtype in TYPES["complex"] else "{} ** 2",
    }
    code = kind.code.format(
        count=context.count,
        unroll=f", unroll={context.unroll}" * (context.unroll > 1),
        weights=plan.weights and plan.weights.name,
    )
    return ast.unparse(_Expander(macros).visit(ast.parse(code)))


class _Expander(ast.NodeTransformer):
    """Replaces each call of a macro by its code."""

    def __init__(self, macros: dict[str, str]) -> None:
        self._macros = macros

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not (code := self._macros.get(ast.unparse(node.func))):
            return node
        return ast.parse(code.format(*(f"({ast.unparse(a)})" for a in node.args)), mode="eval").body


def _mix(dtype: str) -> str:
    """The function that keeps a loop's state in bounds, whatever the operations do."""
    is_integer = dtype in TYPES["integer"]
    mixed = "(state + new) % 97" if is_integer else "0.9 * state + 0.1 * new / (1 + jnp.abs(new))"
    return f"def mix(state, new):\n    return {mixed}"


def _build(recipe: Recipe, plan: Plan) -> str:
    arguments = [Operand("x", "values", plan.levels[-1].takes), *plan.arguments]
    names = ", ".join(each.name for each in arguments) + "," * (len(arguments) == 1)
    lines = ["rng = np.random.default_rng(0)"]
    lines += [f"{each.name} = {_array(each, recipe.dtype)}" for each in arguments]
    if recipe.has_constants:
        others = ", ".join(f"jnp.asarray({each.name})" for each in plan.arguments)
        lines.append(f"return lambda x: program(x, {others}), (x,)")
    else:
        lines.append(f"return program, ({names})")
    return "def build():\n" + _indented("\n".join(lines))


def _array(operand: Operand, dtype: str) -> str:
    shape = operand.shape
    if operand.content == "key":
        return 'np.array([0, 42], "uint32")'
    if operand.content == "indices":
        return f'rng.integers(0, {shape[0]}, {shape}, "int32")'
    if dtype in TYPES["integer"]:
        return f'rng.integers(-9, 10, {shape}, "{dtype}")'
    scale = f"0, {_scale_of(shape):.2g}, " if operand.content == "weights" else "size="
    values = f"rng.normal({scale}{shape})"
    if dtype in TYPES["complex"]:
        return f'np.asarray({values} + 1j * {values}, "{dtype}")'
    return f'{values}.astype("{dtype}")'


def _scale_of(weights: Shape) -> float:
    return 1 / math.sqrt(math.prod(weights[:-1]))


def _indented(code: str) -> str:
    return textwrap.indent(code, "    ")
