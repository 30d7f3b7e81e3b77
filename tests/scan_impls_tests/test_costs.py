"""What each drop-in is for, in measures that do not depend on the machine."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from jax import lax

from scan_impls import buffer_scan, checkpointed_scan, concat_scan, unrolled_scan
from scan_impls._schedule import schedule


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


@pytest.mark.usefixtures("quick_compiles")
@pytest.mark.parametrize("reverse", [False, True])
def test_unrolled_blocks_nest_in_order(reverse):
    def scanned(scan):
        return scan(lambda c, x: (3 * c + x, c), 0, np.arange(75), reverse=reverse)

    np.testing.assert_equal(*jax.device_get([scanned(unrolled_scan), scanned(lax.scan)]))


def temp_bytes(function, *shapes):
    args = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    size = jax.jit(function).lower(*args).compile().memory_analysis().temp_size_in_bytes
    return size or pytest.skip("this release reports no buffer sizes")


def rnn_temp_bytes(scan, steps):
    def loss(weight, h, xs):
        def step(h, x):
            h = jnp.tanh(h @ weight + x)
            return h, h.sum()

        return scan(step, h, xs)[1].sum()

    return temp_bytes(jax.grad(loss), (64, 64), (32, 64), (steps, 32, 64))


@pytest.mark.parametrize("steps", [4096, 4093])
def test_checkpointed_gradient_is_small(steps):
    assert rnn_temp_bytes(lax.scan, steps) >= 80 * rnn_temp_bytes(checkpointed_scan, steps)


def test_more_levels_need_less_memory():
    one, two, four = (rnn_temp_bytes(partial(checkpointed_scan, levels=n), 4096) for n in (1, 2, 4))
    assert one > 2 * two > 4 * four


@pytest.mark.usefixtures("quick_compiles")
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


@pytest.mark.usefixtures("quick_compiles")
def test_second_derivatives_through_two_runs_of_blocks(assert_same):
    def loss(scan, args):
        weight, xs = args
        return scan(lambda h, x: (jnp.sin(weight * h + x),) * 2, 0.0, xs, reverse=True)[1].sum()

    def derivatives(scan):
        def both_ways(args):
            gradient = jax.grad(partial(loss, scan))
            return jax.jvp(gradient, (args,), (args,)), jax.vjp(gradient, args)[1](args)

        return jax.jit(both_ways)((np.float32(0.7), np.linspace(0, 1, 23, dtype=np.float32)))

    assert_same(derivatives(checkpointed_scan), derivatives(lax.scan))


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


def deep_loss(scan, weight, h, steps):
    """A step whose gradient needs many values of the carry's size."""

    def step(h, _):
        h = h @ weight
        for _ in range(12):
            h = jnp.sin(h)
        return h, None

    return scan(step, h, None, steps)[0].sum()


def test_the_values_within_a_step_are_kept_for_one_step_only():
    gradient = jax.grad(partial(deep_loss, checkpointed_scan, steps=300))
    # The schedule keeps √900 carries. Equal blocks would take 35, and whole steps 90.
    assert temp_bytes(gradient, (4, 4), (4096, 4)) < (30 + 16) * 4096 * 4 * 4


def test_the_levels_share_one_buffer_for_the_gradient_of_a_weight():
    def gradient(scan):
        return jax.grad(partial(deep_loss, scan, steps=64))

    ours, theirs = (
        temp_bytes(gradient(s), (512, 512), (1, 512)) for s in (checkpointed_scan, lax.scan)
    )
    assert ours <= theirs


def test_no_checkpoint_keeps_a_weight_that_is_not_differentiated():
    weight, h = jnp.ones((64, 64)), jnp.ones((1, 64))
    loss = partial(deep_loss, checkpointed_scan, weight, steps=64)
    kept = jax.eval_shape(lambda h: jax.tree_util.tree_leaves(jax.vjp(loss, h)[1]), h)
    assert sum(leaf.size for leaf in kept) < 4 * weight.size


@pytest.mark.parametrize(("steps", "most"), [(4, 0), (48, 36)])
def test_a_short_scan_of_large_steps_spares_its_last_steps_the_third_pass(steps, most):
    runs = schedule(steps, levels=3, kept=24, row=1)
    assert sum(run.count * run.size for run in runs if run.size > 1) <= most


def diffusion_loss(scan, rate, field, wrap=lambda slope: slope):
    """Steps of four stencils in a row, as in a Runge-Kutta method."""

    @wrap
    def stage(u):
        return jnp.sin(u + rate * (jnp.roll(u, 1) + jnp.roll(u, -1) - 2 * u))

    return scan(lambda u, _: (stage(stage(stage(stage(u)))), u[0]), field, None, 7)[1].sum()


@pytest.mark.usefixtures("barriers_stop_fusion", "quick_compiles")
@pytest.mark.parametrize("wrap", [lambda stage: stage, jax.jit], ids=["plain", "jitted"])
def test_the_input_of_a_stencil_is_computed_once(wrap):
    def subtractions(scan):
        def loss(field):
            return diffusion_loss(lambda f, *xs: scan(wrap(f), *xs), 0.1, field, wrap)

        return jax.jit(loss).lower(jnp.ones(64)).compile().as_text().count(" subtract(")

    assert subtractions(partial(checkpointed_scan, levels=2)) <= 2 * 4 < subtractions(lax.scan)


@pytest.mark.usefixtures("quick_compiles")
def test_stencils_keep_their_values_and_derivatives(assert_same):
    def derivatives(scan):
        def both_ways(*args):
            loss = partial(diffusion_loss, scan, wrap=jax.jit)
            return jax.jvp(jax.value_and_grad(loss, (0, 1)), args, args)

        fields = np.random.default_rng(0).random((2, 5), np.float32)
        return jax.jit(jax.vmap(both_ways, (None, 0)))(np.float32(0.1), fields)

    assert_same(derivatives(checkpointed_scan), derivatives(lax.scan))


def test_a_step_that_reads_each_slice_once_gets_no_barrier():
    def step(h, _):
        gate, value = jnp.sin(h)[:2], jnp.roll(jnp.cos(h), 1)[2:]
        return jnp.concatenate([gate, value]), None

    assert "barrier" not in str(
        jax.make_jaxpr(lambda h: checkpointed_scan(step, h, None, 9))(jnp.ones(4))
    )


@seed(0)
@settings(max_examples=300, database=None, deadline=None)
@given(st.integers(1, 10**6), st.integers(2, 6), st.floats(1, 1000), st.floats(0, 100))
def test_a_schedule_covers_each_step_once_within_its_levels(length, levels, kept, row):
    def passes(runs, length):
        assert not runs or sum(run.count * run.size for run in runs) == length
        return 1 + max((passes(run.inside, run.size) for run in runs), default=0)

    assert passes(schedule(length, levels, kept, row), length) <= levels
