"""`linear_scan` against its recurrence, written out."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from jax import lax

from scan_impls import _recurrences, discounted_returns, linear_scan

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


def padded(start, fill, dtype, steps=64):
    return np.array([*start, *[fill] * (steps - len(start))], dtype)


@every_method
@pytest.mark.parametrize(
    ("dtype", "a", "b", "init", "step", "right"),
    [
        pytest.param(np.float32, [1e-30, 1e-30, 1e30, 1e30], [], 1e30, 63, 1e30, id="product underflows"),
        pytest.param(np.float16, [0.01] * 64, [], 60_000, 3, 6e-4, id="float16 product underflows"),
        pytest.param(np.float32, [1e-30, 1e30], [], 1e-30, 63, 0, id="state underflows"),
        pytest.param(np.float32, [4, 0.25], [], 2e38, 63, np.inf, id="state overflows"),
        pytest.param(np.float32, [1, 1e20], [-1, 1], 1, 63, 1, id="large terms cancel"),
        pytest.param(np.float32, [2] * 64, [-1] * 64, 1, 63, 1, id="unstable fixed point"),
    ],
)  # fmt: skip
def test_a_jump_changes_no_state(method, dtype, a, b, init, step, right):
    states = linear_scan(padded(a, 1, dtype), padded(b, 0, dtype), dtype(init), method=method)
    np.testing.assert_allclose(states[step], right, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_state_that_overflows_at_any_step_stays_infinite(reverse):
    for step in range(66):
        a = padded([1] * step + [4, 0.25], 1, np.float32, 67)[:: -1 if reverse else 1]
        states = linear_scan(a, np.zeros_like(a), 1e38, reverse=reverse)
        assert np.isinf(states).sum() == 67 - step


@pytest.mark.parametrize("dtype", [np.float64, np.complex64, np.complex128])
def test_a_product_of_any_wide_type_may_underflow(x64, dtype):
    large = 2.0 ** (jnp.finfo(dtype).maxexp * 3 // 4)
    a = padded([1 / large, 1 / large], 1, dtype)
    np.testing.assert_allclose(linear_scan(a, np.zeros_like(a), dtype(large))[-1], 1 / large, 1e-6)


def test_a_long_chunk_of_a_narrow_type_excuses_no_lost_state():
    a = padded([2.0**-100, 2.0**-100, 2.0**100, 2.0**100], 1, jnp.bfloat16, 1024)
    assert linear_scan(a, np.zeros_like(a), 2.0**100, method="chunked")[-1] == 2.0**100


def test_an_extreme_factor_is_found_in_the_last_rows_of_a_long_scan():
    a = padded([1e30, 1e30, 1e-30, 1e-30], 1, np.float32, 5000)[::-1]
    np.testing.assert_allclose(linear_scan(a, np.zeros_like(a), 1e30)[-1], 1e30, 1e-6)


@every_method
def test_a_gradient_survives_a_product_that_underflows(method):
    def last(init):
        a = padded([1e30, 1e30, 1e-30, 1e-30], 1, np.float32)
        return 1e30 * linear_scan(a, np.zeros_like(a), init, method=method)[-1]

    np.testing.assert_allclose(jax.grad(last)(0.0), 1e30, 1e-6)


def extreme_inputs(rng, dtype, steps=64):
    """Tame values, with a burst of factors that takes the state across the type's whole range."""
    info = jnp.finfo(dtype)
    a = rng.choice([-1.0, 1.0], steps) if rng.random() < 0.5 else rng.uniform(0.5, 1.1, steps)
    count = rng.integers(2, 9)
    first = rng.integers(steps - count)
    exponents = rng.uniform(info.minexp, info.maxexp - 1, count + 1)
    a[first : first + count] = 2.0 ** np.diff(exponents).clip(info.minexp, info.maxexp - 1)
    b = rng.standard_normal(steps) * (rng.random(steps) < rng.choice([0, 0.05, 1]))
    b *= 2.0 ** rng.uniform(info.minexp, info.maxexp - 4)
    return a.astype(dtype), b.astype(dtype), np.asarray(2.0 ** exponents[0]).astype(dtype)


@pytest.mark.parametrize("method", ["auto", "chunked", "associative"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
@seed(0)
@settings(max_examples=150, database=None, deadline=None)
@given(number=st.integers(0, 2**32))
def test_extreme_magnitudes_agree_with_single_steps_to_rounding(method, dtype, number):
    a, b, init = extreme_inputs(np.random.default_rng(number), dtype)
    ours, theirs = (
        np.asarray(linear_scan(a, b, init, method=each), float) for each in (method, "sequential")
    )
    finite = np.isfinite(theirs)
    np.testing.assert_array_equal(ours[~finite], theirs[~finite])
    # Each step rounds its terms, and later factors scale that error. The CPU flushes subnormals.
    info, a, b = jnp.finfo(dtype), abs(a.astype(float)), abs(b.astype(float))
    floor = float(info.smallest_subnormal if dtype == np.float16 else info.tiny)
    with np.errstate(all="ignore"):
        bound = by_hand(a, float(info.eps) * (abs(theirs) + b) + floor, 0.0)
    # A jump may be off by 8 such errors, as the manual says, and the single steps by one.
    assert (abs(ours[finite] - theirs[finite]) <= 9 * bound[finite]).all()


@pytest.mark.parametrize(
    ("solver", "dtype"),
    [("lookahead", np.float32), ("chunked", np.float32), ("associative", np.float32),
     ("chunked", np.float16), ("associative", jnp.bfloat16)],
)  # fmt: skip
def test_ordinary_inputs_are_not_scanned_twice(monkeypatch, solver, dtype):
    monkeypatch.setattr(_recurrences, "_redo_unless", lambda agrees, *_: agrees.all())
    passes = jax.jit(lambda a, b: getattr(_recurrences, solver)(a, b, jnp.zeros((), dtype), False))
    rng, steps = np.random.default_rng(0), 256
    noise, ones = rng.standard_normal(steps), np.ones(steps)
    ordinary = {
        "gates": (rng.random(steps), noise),
        "a running sum": (ones, noise),
        "episodes": (0.99 * (rng.random(steps) > 0.02), noise),
        "one reward, which fades to nothing": (0.6 * ones, padded([1], 0, float, steps)),
        "interest": (1 + noise / 100, ones),
    }
    redone = [name for name, xs in ordinary.items() if not passes(*(x.astype(dtype) for x in xs))]
    assert redone == []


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
