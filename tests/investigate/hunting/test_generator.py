"""The generated programs: the same everywhere, of every kind, and valid JAX."""

import ast
import math
from collections import Counter

import jax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxwatch.investigate.hunting.generator import drawing
from jaxwatch.investigate.hunting.generator.contexts import CONTEXTS, LOOPS
from jaxwatch.investigate.hunting.generator.operations import OPERATIONS, TYPES
from jaxwatch.investigate.hunting.generator.recipes import plan_of
from jaxwatch.investigate.hunting.generator.source import reference_of, source_of
from jaxwatch.store.hunts import Context, Recipe

recipes = st.builds(drawing.draw, st.integers(), st.integers(0, 10_000))


@pytest.fixture(autouse=True)
def without_x64():
    """The programs switch it on for the whole process."""
    yield
    jax.config.update("jax_enable_x64", False)


def traced(text):
    """The shape and the type of a program's result, as JAX has them."""
    jax.config.update("jax_enable_x64", False)
    names = {}
    exec(text, names)
    fn, args = names["build"]()
    result = jax.eval_shape(fn, *args)
    return result.shape, str(result.dtype)


def assert_is_as_planned(recipe):
    assert traced(source_of(recipe)) == (plan_of(recipe).levels[-1].gives, recipe.dtype), recipe


def alone(operation, dtype, *contexts):
    shapes = [(6, 6), (6,), (2, 6, 6), (2, 3, 6, 6)]
    return next(filter(plan_of, (Recipe((operation.name,), s, dtype, contexts) for s in shapes)))


def test_a_seed_gives_programs_of_every_kind_and_half_of_them_loop():
    drawn = [drawing.draw(0, number) for number in range(400)]
    assert drawn[:20] == [drawing.draw(0, number) for number in range(20)]
    assert not set(drawn[:20]) & {drawing.draw(1, number) for number in range(20)}
    assert 170 < sum(any(c.kind in LOOPS for c in each.contexts) for each in drawn) < 230
    assert {c.kind for each in drawn for c in each.contexts} == set(CONTEXTS)
    assert any(c.unroll > 1 for each in drawn for c in each.contexts)
    assert any(each.donates for each in drawn)
    assert any(each.has_constants for each in drawn)
    kinds = Counter(OPERATIONS[name].kind for each in drawn for name in each.operations)
    assert set(kinds) == {each.kind for each in OPERATIONS.values()}
    assert {len(each.shape) for each in drawn} == set(range(6))
    assert max(math.prod(each.shape) for each in drawn) >= 1_000_000
    assert {"float32", "float64", "bfloat16", "int32", "complex64"} <= {r.dtype for r in drawn}


@settings(max_examples=25)
@given(recipes)
def test_shrinking_ends_and_every_variation_is_a_program(recipe):
    for each in [*drawing.simpler(recipe), *drawing.neighbours(recipe)[::5]]:
        assert each != recipe
        compile(source_of(each), "case.py", "exec")
    for _ in range(20):
        recipe = (drawing.simpler(recipe) or [recipe])[-1]
    assert not drawing.simpler(recipe)


def test_a_recipe_whose_parts_do_not_fit_has_no_plan():
    unfit = [
        Recipe(("cholesky",), (3, 4), "float32"),
        Recipe(("tanh",), (3,), "int32"),
        Recipe(("no_such_operation",), (3,), "float32"),
        Recipe(("tanh",), (10**9,), "float32"),
        Recipe(("sum",), (3,), "float32", donates=True),
        Recipe(("tanh",), (3,), "float32", has_constants=True),
        Recipe(("add",), (10**6,), "float32", has_constants=True),
        Recipe(("tanh",), (3,), "float32", (Context("weight_grad"),)),
        Recipe(("tanh",), (3,), "float32", (Context("while_loop", 4), Context("grad"))),
    ]
    assert [each for each in unfit if plan_of(each)] == []


def test_no_program_needs_more_than_jax_and_numpy():
    tree = ast.parse(source_of(drawing.draw(0, 0)))
    imports = [ast.unparse(node) for node in tree.body if "import" in ast.unparse(node)]
    assert {line.split()[1].partition(".")[0] for line in imports} == {"jax", "numpy"}


@pytest.mark.parametrize("kind", CONTEXTS)
def test_each_context_gives_the_planned_shape(kind):
    assert_is_as_planned(Recipe(("matrix_vector",), (5, 3), "float32", (Context(kind, 4),)))


def test_the_reference_is_in_double_precision():
    steps, loop = ("take_rows", "dense"), Context("scan", 4)
    recipe = Recipe(steps, (5, 3), "bfloat16", (loop,), has_constants=True)
    assert_is_as_planned(recipe)
    assert traced(reference_of(recipe, nudge=8)) == ((5, 3), "float64")


@pytest.mark.long
@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_each_operation_is_as_its_row_says(operation):
    for dtype in operation.types:
        assert_is_as_planned(alone(operation, dtype))
    if operation.has_gradient and operation.types[0] in TYPES["inexact"]:
        assert_is_as_planned(alone(operation, operation.types[0], Context("grad")))


@pytest.mark.long
def test_drawn_programs_are_as_planned():
    for number in range(300):
        assert_is_as_planned(drawing.draw(5, number))
