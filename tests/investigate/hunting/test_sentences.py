"""A family's sentence says enough to hold it against one's own code."""

from dataclasses import replace

from jaxwatch.investigate.hunting.reproducers import sentence_on
from jaxwatch.store.hunts import Family, Recipe


def test_a_product_is_given_with_both_its_shapes():
    family = Family(Recipe(("project",), (4, 4096), "float32"), "run_time", "regression", (1, 3), 3)
    assert sentence_on(family, "0.12.2") == (
        "On 0.12.2, `x @ narrow` on float32[4, 4096] and `narrow` of shape [4096, 8] "
        "runs 3.0 times slower."
    )


def test_an_empty_shape_is_called_scalars():
    recipe = Recipe(("tanh",), (7, 13), "float32")
    hits = tuple(replace(recipe, shape=shape) for shape in [(), (8,)])
    family = Family(recipe, "run_time", "regression", (1, 3), 3, hits=hits)
    assert sentence_on(family, "0.12.2").endswith("; it also hits scalars, the shape [8].")


def test_memory_is_given_in_megabytes_and_not_as_a_ratio():
    recipe = Recipe(("tanh",), (8,), "float32")
    family = Family(recipe, "temp_bytes", "regression", (132, 3_200_000), 24_243)
    assert "needs 3.2 MB of temporary memory where it needed 0.0 MB" in sentence_on(family, "B")
