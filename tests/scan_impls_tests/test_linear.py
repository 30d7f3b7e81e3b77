"""`linear_scan` against its recurrence, written out."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from scan_impls import discounted_returns, linear_scan

pytestmark = pytest.mark.usefixtures("quick_compiles")
every_method = pytest.mark.parametrize("method", ["auto", "sequential", "chunked", "associative"])


def by_hand(a, b, init, reverse=False):
    states = [init]
    for t in range(len(b))[:: -1 if reverse else 1]:
        states.append((a[t % len(a)] if np.ndim(a) else a) * states[-1] + b[t])
    return np.stack(states[:0:-1] if reverse else states[1:])


def by_lax_scan(a, b, init, reverse):
    return lax.scan(lambda h, x: (x[0] * h + x[1],) * 2, init, (a, b), reverse=reverse)[1]


def inputs(a_shape, b_shape, init_shape, dtype=np.float32):
    rng = np.random.default_rng(0)

    def draw(shape):
        real, imaginary = rng.uniform(-1, 1, (2, *shape))
        return np.asarray(real + 0.3j * imaginary if dtype == np.complex64 else real, dtype)

    a = draw(a_shape)
    if a.ndim:
        a[3::7] = 0
    return a, draw(b_shape), draw(init_shape)


@every_method
@pytest.mark.parametrize(
    ("shapes", "dtype", "reverse"),
    [
        (((1,), (1,), ()), np.float32, True),
        (((67,), (67,), ()), np.float32, False),
        (((66,), (66,), ()), np.complex64, True),
        (((64, 1), (64, 1), (1,)), np.float32, True),
        (((5,), (5, 5), ()), np.float32, False),
        (((), (7, 2), (3, 1)), np.complex64, False),
        (((1, 2, 3), (5, 2, 3), (3,)), np.float32, True),
    ],
)
def test_values(assert_same, method, shapes, dtype, reverse):
    args = inputs(*shapes, dtype)
    assert_same(linear_scan(*args, reverse=reverse, method=method), by_hand(*args, reverse))


@pytest.mark.parametrize(
    ("method", "steps", "dtype", "reverse"),
    [
        ("auto", 67, np.float32, False),
        ("auto", 65, np.complex64, True),
        ("sequential", 1, np.float32, True),
        ("chunked", 11, np.complex64, False),
        ("associative", 6, np.float32, True),
    ],
)
def test_derivatives_and_vmap(assert_same, method, steps, dtype, reverse):
    def derivatives(scan, *args):
        def loss(args):
            return jnp.real(jnp.sin(scan(*args, reverse=reverse))).sum()

        return jax.jvp(jax.value_and_grad(loss), (args,), (args,))

    def batched(scan):
        a, b, init = inputs((steps, 2), (steps,), (), dtype)
        return jax.jit(jax.vmap(partial(derivatives, scan), (1, None, None)))(a, b, init)

    assert_same(batched(partial(linear_scan, method=method)), batched(by_lax_scan), 1e-3)


def test_gradients_of_broadcast_arguments(assert_same):
    def reference(a, b, init):
        return by_lax_scan(jnp.full(4, a), b, jnp.full(3, init), reverse=False)

    args = inputs((), (4, 3), ())
    ours, theirs = (jax.jit(jax.jacrev(f, (0, 1, 2)))(*args) for f in (linear_scan, reference))
    assert_same(ours, theirs)


def test_the_gradient_of_rewards_alone():
    gradient = jax.grad(lambda rewards: discounted_returns(rewards, 0.9).sum())(jnp.ones(3))
    np.testing.assert_allclose(gradient, [1, 1.9, 2.71], 1e-6)


@pytest.mark.parametrize(
    ("chosen", "method", "a_shape", "b_shape"),
    [
        ((0,), "auto", (65,), (65,)),
        ((1,), "chunked", (1, 2), (5, 2)),
        ((2,), "associative", (3,), (3, 2)),
        ((0, 1), "auto", (1, 2, 2), (3, 2, 2)),
        ((0, 2), "sequential", (3, 1), (3, 2)),
        ((1, 2), "sequential", (1, 2), (3, 2)),
    ],
)
def test_derivatives_of_some_arguments(assert_same, chosen, method, a_shape, b_shape):
    args = inputs(a_shape, b_shape, b_shape[1:])

    def reference(a, b, init, reverse):
        return by_lax_scan(jnp.broadcast_to(a, (len(b), *a.shape[1:])), b, init, reverse)

    def derivatives(scan):
        def loss(some):
            merged = {**dict(enumerate(args)), **some}
            return jnp.sin(scan(*merged.values(), reverse=len(chosen) == 2)).sum()

        some = {position: args[position] for position in chosen}
        return jax.jit(lambda some: jax.jvp(jax.value_and_grad(loss), (some,), (some,)))(some)

    assert_same(derivatives(partial(linear_scan, method=method)), derivatives(reference), 1e-3)


@every_method
@pytest.mark.parametrize(
    ("dtype", "large", "order"), [(np.float16, 20, 1), (np.float32, 2.0**40, -1)]
)
def test_a_product_overflows_but_no_state_does(method, dtype, large, order):
    # A zero state, then a tiny one that grows for four steps, side by side with a tame recurrence.
    a, b = np.full((2, 72), [[large], [0.5]], dtype), np.zeros((2, 72), dtype)
    a[0, 68:], b[:, 63] = 0, 2.0**-6 if dtype == np.float16 else 2.0**-100
    solve = jax.vmap(partial(linear_scan, init=0, reverse=order < 0, method=method))
    states = solve(a[:, ::order], b[:, ::order])[:, ::order]
    expected = by_hand(a.T, b.T, np.zeros(2, dtype)).T
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(states, expected)


@every_method
def test_no_steps(method):
    assert linear_scan(np.ones((0, 2)), np.ones((0, 2)), 0.0, method=method).shape == (0, 2)


def test_dtypes(x64):
    assert linear_scan(0.5, np.ones(70, np.float16), 0.0).dtype == np.float16
    assert linear_scan(np.ones(70, np.float32), np.ones(70), 0).dtype == np.float64
    assert linear_scan(3, np.ones(39, np.int64), 0)[-1] == (3**39 - 1) // 2


def test_discounted_returns():
    assert discounted_returns([1, 2, 4], 0.5).tolist() == [3, 4, 4]
    assert discounted_returns([1.0, 2.0, 4.0], [0.5, 0.0, 0.5]).tolist() == [2, 2, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(linear_scan, 1, np.ones(2), 0, method="fast"), "but it is 'fast'"),
        (partial(linear_scan, np.ones(2), 1, 0), "`b` must have time as its first axis"),
        (partial(linear_scan, np.ones(1), np.ones(3), 0), "shapes are (1,) and (3,)"),
        (partial(linear_scan, np.ones((2, 2)), np.ones((3, 2)), 0), "the shape (1, channels)"),
        (partial(linear_scan, 1, np.ones((3, 2)), np.ones(3)), "`init` has (3,)"),
        (partial(discounted_returns, np.ones(2), np.ones(3)), "`discounts` and `rewards` must"),
    ],
)
def test_bad_call(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()
