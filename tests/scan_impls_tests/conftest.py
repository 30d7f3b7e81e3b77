import dataclasses
import gc
import os

import jax
import numpy as np
import pytest
from jax.tree_util import tree_leaves, tree_structure

from scan_impls import IMPLEMENTATIONS


@pytest.fixture(scope="session", params=[name for name in IMPLEMENTATIONS if name != "lax"])
def scan(request):
    """Each drop-in in turn."""
    return IMPLEMENTATIONS[request.param]


@pytest.fixture(scope="session")
def shortened(scan):
    """Cuts a problem's length for the scans that only repeat their step, and compile each copy."""
    repeats = scan in (IMPLEMENTATIONS[name] for name in ("v1", "v2", "python"))
    if not repeats or "JAXWATCH_TEST_RELEASES" in os.environ:
        return lambda problem: problem
    return lambda problem: dataclasses.replace(problem, length=min(problem.length, 2))


@pytest.fixture(scope="module", autouse=True)
def fewer_collections():
    """JAX's caches hold millions of objects, which each full collection would walk."""
    before = gc.get_threshold()
    gc.set_threshold(100_000, 50, 100)
    yield
    gc.set_threshold(*before)


def switched_on(option):
    before = jax.config.values[option]
    jax.config.update(option, True)
    yield
    jax.config.update(option, before)


@pytest.fixture
def x64():
    yield from switched_on("jax_enable_x64")


@pytest.fixture
def quick_compiles():
    """Skip LLVM's optimizations, which take far longer than these tiny programs run."""
    yield from switched_on("jax_disable_most_optimizations")


@pytest.fixture(scope="session")
def assert_same():
    """Compare two pytrees: structure, shapes, dtypes and values."""

    def check(actual, expected, tolerance=1e-4):
        assert tree_structure(actual) == tree_structure(expected)
        for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            if jax.dtypes.issubdtype(ours.dtype, jax.dtypes.prng_key):
                ours, theirs = jax.random.key_data(ours), jax.random.key_data(theirs)
            if np.issubdtype(ours.dtype, np.inexact):
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, equal_nan=False)
            else:
                np.testing.assert_array_equal(ours, theirs)

    return check
