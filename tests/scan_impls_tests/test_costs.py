"""What each drop-in is for, in measures that do not depend on the machine."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from scan_impls import buffer_scan, checkpointed_scan, concat_scan, unrolled_scan


def lower_returns(scan, steps, init=0.0):
    def step(later, x):
        value = x[0] + jnp.cos(x[1]) * later
        return value, value

    xs = np.zeros(steps, np.float32)
    return jax.jit(lambda *xs: scan(step, init, xs, reverse=True)).lower(xs, xs)


@pytest.fixture
def shared_functions():
    cosine = jax.jit(jnp.cos)
    text = jax.jit(lambda x: cosine(cosine(x))).lower(np.float32(0)).as_text()
    if text.count("stablehlo.cosine") > 1:
        pytest.skip("this release lowers a jitted function anew at each call")


@pytest.mark.usefixtures("shared_functions")
@pytest.mark.parametrize("jitted_scan", [concat_scan, buffer_scan, unrolled_scan])
def test_a_weak_carry_does_not_lower_the_step_twice(jitted_scan):
    weak, strong = (lower_returns(jitted_scan, 20, x).as_text() for x in (0.0, np.float32(0)))
    # The last call may get its own copy, with its unused results removed.
    assert weak.count("stablehlo.cosine") == strong.count("stablehlo.cosine") <= 2
    assert "while" not in weak


@pytest.mark.usefixtures("shared_functions")
def test_unrolled_text_is_logarithmic():
    short, long = (len(lower_returns(unrolled_scan, n).as_text()) for n in (97, 9973))
    assert long < 3 * short


@pytest.fixture
def barriers_stop_fusion():
    def fusions(between):
        function = jax.jit(lambda x: between(x * x + 1) * x + 2)
        return function.lower(np.ones(8, np.float32)).compile().as_text().count(" fusion(")

    if fusions(getattr(lax, "optimization_barrier", jnp.asarray)) == fusions(jnp.asarray):
        pytest.skip("this release fuses across an optimization barrier, or has none")


@pytest.mark.usefixtures("barriers_stop_fusion")
def test_unrolled_program_is_linear():
    short, long = (lower_returns(unrolled_scan, n).compile().as_text() for n in (24, 96))
    assert " while(" not in long
    assert len(long) < 5 * len(short)


@pytest.mark.parametrize("reverse", [False, True])
def test_unrolled_blocks_nest_in_order(reverse):
    def scanned(scan):
        return scan(lambda c, x: (3 * c + x, c), 0, np.arange(75), reverse=reverse)

    np.testing.assert_equal(*jax.device_get([scanned(unrolled_scan), scanned(lax.scan)]))


def rnn_temp_bytes(scan, steps):
    def loss(weight, h, xs):
        def step(h, x):
            h = jnp.tanh(h @ weight + x)
            return h, h.sum()

        return scan(step, h, xs)[1].sum()

    args = [jax.ShapeDtypeStruct(s, np.float32) for s in [(64, 64), (32, 64), (steps, 32, 64)]]
    size = jax.jit(jax.grad(loss)).lower(*args).compile().memory_analysis().temp_size_in_bytes
    return size or pytest.skip("this release reports no buffer sizes")


@pytest.mark.parametrize("steps", [4096, 4093])
def test_checkpointed_gradient_is_small(steps):
    assert rnn_temp_bytes(lax.scan, steps) >= 80 * rnn_temp_bytes(checkpointed_scan, steps)


def test_more_levels_need_less_memory():
    one, two, four = (rnn_temp_bytes(partial(checkpointed_scan, levels=n), 4096) for n in (1, 2, 4))
    assert one > 2 * two > 4 * four


@pytest.mark.parametrize(("levels", "reverse"), [(1, False), (2, True), (3, False), (9, True)])
def test_checkpointed_gradient_sees_no_padding(assert_same, levels, reverse):
    # Padding with zeros would give NaN here, and any other padding a count above 23.
    def loss(scan, weight, xs):
        def step(carry, x):
            h, count = carry
            return (jnp.tanh(h + weight * jnp.log(x)), count + 1), h / x

        (h, count), ys = scan(step, (0.0, 0), xs, reverse=reverse)
        return h + ys.sum() + count

    def gradient(scan):
        xs = np.linspace(0.5, 2, 23, dtype=np.float32)
        return jax.jit(jax.value_and_grad(partial(loss, scan), (0, 1)))(0.3, xs)

    assert_same(gradient(partial(checkpointed_scan, levels=levels)), gradient(lax.scan))


def test_checkpointed_gradient_copies_neither_inputs_nor_outputs():
    def outputs_and_gradient(xs, cotangent):
        def outputs(xs):
            return checkpointed_scan(lambda h, x: (jnp.tanh(h + x),) * 2, jnp.zeros(64), xs)[1]

        ys, pullback = jax.vjp(outputs, xs)
        return ys, pullback(cotangent)

    xs = np.zeros((4093, 64), np.float32)
    program = jax.jit(outputs_and_gradient).lower(xs, xs).compile()
    size = program.memory_analysis().temp_size_in_bytes or pytest.skip("no buffer sizes")
    assert size < 0.2 * 4 * xs.nbytes
