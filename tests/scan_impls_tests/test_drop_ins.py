"""Every drop-in against `lax.scan`."""

import inspect
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import Phase, example, given, seed, settings
from hypothesis import strategies as st
from jax import lax
from jax.experimental import io_callback
from jax.tree_util import tree_leaves

from scan_impls import IMPLEMENTATIONS

pytestmark = pytest.mark.usefixtures("quick_compiles")


@dataclass(frozen=True)
class Problem:
    """A scan with a mixed carry and a closed-over weight, as a function of its float inputs."""

    length: int
    reverse: bool
    unroll: int
    has_xs: bool
    has_ys: bool
    seed: int

    def inputs(self):
        rng = np.random.default_rng(self.seed)
        return tuple(rng.standard_normal(s, np.float32) for s in [(), (2,), (self.length, 2)])

    def run(self, scan, weight, h, xs):
        def step(carry, x):
            drive = x["value"] * x["gain"] if self.has_xs else 0.5
            key = rotate(carry["key"])
            noise = jax.random.key_data(key) % 5 / 5
            h = jnp.sin(weight * carry["h"] + drive + noise) * 0.5 + carry["count"] % 3
            y = (h * drive, {"count": carry["count"], "none": None}) if self.has_ys else None
            return {"h": h, "count": carry["count"] + 1, "key": key}, y

        init = {"h": h, "count": 0, "key": jax.random.key(self.seed)}
        inputs = {"value": xs, "gain": np.arange(self.length) % 3 - 1} if self.has_xs else None
        length = None if self.has_xs else self.length
        return scan(step, init, inputs, length, self.reverse, self.unroll)

    def loss(self, scan, *inputs):
        leaves = tree_leaves(self.run(scan, *inputs))
        return sum(jnp.sin(leaf).sum() for leaf in leaves if leaf.dtype == np.float32)


def rotate(key):
    """A new key. `jax.random.split` would take most of the suite's time to compile."""
    return jax.random.wrap_key_data(jax.random.key_data(key) * 3 + 1)


def values(problem, scan, *inputs):
    return problem.run(scan, *inputs)


def vmap(problem, scan, weight, h, xs):
    # The carry starts unbatched, and becomes batched through the weight and the inputs.
    batched = jax.vmap(lambda weight, xs: problem.run(scan, weight, h, xs), in_axes=(0, 1))
    return batched(jnp.stack([weight, -weight]), jnp.stack([xs, 2 * xs], 1))


def jvp(problem, scan, *inputs):
    return jax.jvp(lambda *args: problem.loss(scan, *args), inputs, inputs)


def grad(problem, scan, *inputs):
    return jax.grad(lambda args: problem.loss(scan, *args))(inputs)


def forward_over_reverse(problem, scan, *inputs):
    return jax.jvp(lambda *args: grad(problem, scan, *args), inputs, inputs)


def reverse_over_reverse(problem, scan, *inputs):
    def size(args):
        return sum(jnp.sum(leaf**2) for leaf in grad(problem, scan, *args))

    return jax.grad(size)(inputs)


def nested(problem, scan, weight, h, xs):
    def loss(weight):
        def outer(total, scale):
            inner = problem.loss(scan, weight * scale, h + jnp.sin(total), xs)
            return inner / 8, inner

        return scan(outer, 0.0, jnp.array([0.5, -1.0]))[1].sum()

    return jax.value_and_grad(loss)(weight)


@cache
def outcome(transform, problem, scan):
    return jax.jit(lambda *inputs: transform(problem, scan, *inputs))(*problem.inputs())


def problems(longest):
    sizes = st.integers(0, longest), st.booleans(), st.integers(1, 3)
    return st.builds(Problem, *sizes, st.booleans(), st.booleans(), st.integers(0, 9))


def seeded(examples):
    # Each example costs a compilation for each drop-in, so shrinking would take minutes.
    phases = Phase.explicit, Phase.generate
    quick = settings(max_examples=examples, database=None, deadline=None, phases=phases)
    # One seed gives every drop-in the same examples, so each reference is computed once.
    return lambda test: seed(0)(quick(test))


@seeded(4)
@given(problem=problems(longest=12))
@example(problem=Problem(1, reverse=True, unroll=2, has_xs=True, has_ys=True, seed=0))
@example(problem=Problem(0, reverse=True, unroll=1, has_xs=True, has_ys=True, seed=0))
def test_values(scan, shortened, assert_same, problem):
    problem = shortened(problem)
    assert_same(outcome(values, problem, scan), outcome(values, problem, lax.scan))


@pytest.mark.parametrize("transform", [vmap, jvp, grad])
@seeded(2)
@given(problem=problems(longest=3))
@example(problem=Problem(9, reverse=True, unroll=1, has_xs=True, has_ys=True, seed=1))
def test_transforms(scan, shortened, assert_same, transform, problem):
    problem = shortened(problem)
    assert_same(outcome(transform, problem, scan), outcome(transform, problem, lax.scan))


@pytest.mark.parametrize("transform", [forward_over_reverse, reverse_over_reverse, nested])
def test_composed_transforms(scan, assert_same, transform):
    problem = Problem(2, reverse=False, unroll=1, has_xs=True, has_ys=True, seed=2)
    assert_same(outcome(transform, problem, scan), outcome(transform, problem, lax.scan), 1e-3)


def test_a_step_may_close_over_a_tracer(scan):
    def cube(factor):
        return scan(lambda carry, _: (carry * factor, None), jnp.float32(1), length=3)[0]

    assert jax.jit(jax.grad(cube))(2.0) == 12


def test_signature(scan):
    ours, theirs = (list(inspect.signature(f).parameters.values()) for f in (scan, lax.scan))
    assert [p.name for p in ours[:6]] == [p.name for p in theirs[:6]]
    assert [p.default for p in ours[2:6]] == [None, None, False, 1]
    assert all(p.kind is p.KEYWORD_ONLY for p in ours[6:])


def test_the_table_of_implementations():
    assert IMPLEMENTATIONS["lax"] is lax.scan
    assert len(set(IMPLEMENTATIONS.values())) == len(IMPLEMENTATIONS)


def weakly_typed(scan):
    def step(carry, x):
        count, promoted, strengthened, weakened = carry
        outputs = count, strengthened * x.astype(np.float16), 1.5, weakened
        return (count + 1, promoted + x, strengthened + x, 2.0), outputs

    return scan(step, (0, 0, 1.0, jnp.ones(())), jnp.arange(3.0, dtype=float))


@pytest.mark.parametrize("wide", [False, True], ids=["x32", "x64"])
def test_weak_types_outside_jit(scan, assert_same, request, wide):
    if wide:
        request.getfixturevalue("x64")
    ours, theirs = weakly_typed(scan), weakly_typed(lax.scan)
    assert_same(ours, theirs)
    assert [x.weak_type for x in tree_leaves(ours)] == [x.weak_type for x in tree_leaves(theirs)]


def test_random_keys_as_carry_input_and_output(scan, assert_same):
    def step(key, x):
        return jax.random.fold_in(key, jax.random.key_data(x)[0]), key

    key = jax.random.key(0)
    keys = jax.random.split(key, 3)
    assert_same(jax.jit(lambda: scan(step, key, keys))(), lax.scan(step, key, keys))


@pytest.mark.parametrize("unroll", [True, False, 0, 100])
def test_every_spelling_of_unroll(scan, unroll):
    total, sums = jax.jit(lambda xs: scan(lambda c, x: (c + x, c), 0, xs, unroll=unroll))(
        np.arange(4)
    )
    assert (total, sums.tolist()) == (6, [0, 0, 1, 3])


def test_side_effects_run_once_and_in_order(scan):
    seen = []

    def step(carry, x):
        io_callback(lambda x: seen.append(int(x)), None, x, ordered=True)
        return carry, None

    jax.jit(lambda xs: scan(step, None, xs, reverse=True))(np.arange(11))
    jax.effects_barrier()
    assert seen == list(range(10, -1, -1))


def test_an_untouched_carry_stays_unbatched(scan):
    def kept(x):
        return scan(lambda c, _: ((c[0], c[1] + x), None), (3, 0), None, 2)[0][0]

    assert jax.jit(jax.vmap(kept, out_axes=None))(np.arange(2)) == 3
