"""The scans with sharding, effects, symbolic lengths, `disable_jit` and repeated eager calls."""

import contextlib
import gc
import weakref
from dataclasses import dataclass
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import Phase, example, given, seed, settings
from hypothesis import strategies as st
from jax import lax
from jax.experimental import checkify, io_callback
from jax.sharding import PartitionSpec

from scan_impls import checkpointed_scan, indexed_scan, linear_scan, stream_scan, unrolled_scan

pytestmark = pytest.mark.usefixtures("quick_compiles")
# The release that has this also has `Ref`s that a scan can take, and sharding in types.
MODERN = hasattr(jax, "new_ref") and hasattr(jax, "set_mesh")
modern = pytest.mark.skipif(not MODERN, reason="this release has no `Ref`s or no typed sharding")
exports = pytest.mark.skipif(not hasattr(jax, "export"), reason="this release has no `jax.export`")
jitted_scans = pytest.mark.parametrize("jitted_scan", [unrolled_scan, checkpointed_scan])

ROW, ROWS = PartitionSpec("devices"), PartitionSpec(None, "devices")


def mesh():
    """Types carry their sharding on one device as on many."""
    return jax.make_mesh((1,), ("devices",), (jax.sharding.AxisType.Explicit,))


def run_sharded(sharding, function, args, in_specs, out_specs):
    with jax.set_mesh(mesh()) if sharding else contextlib.nullcontext():
        if sharding:
            args = jax.device_put(args, in_specs)
        if sharding == "shard_map":
            function = jax.shard_map(function, in_specs=in_specs, out_specs=out_specs)
        return jax.block_until_ready(jax.jit(function)(*args))


@dataclass(frozen=True)
class Situation:
    length: int
    reverse: bool
    differentiated: frozenset[int]  # Positions in `(weight, init, xs)`.
    sharding: str | None
    effect: str | None

    def inputs(self):
        rng = np.random.default_rng(0)
        return tuple(rng.standard_normal(s, np.float32) for s in [2, 2, (self.length, 2)])


@cache
def outcome(situation, scan):
    """The results, their gradients, and what the effect has left behind."""
    seen = []

    def loss(weight, init, xs):
        counter = jax.new_ref(jnp.zeros(())) if situation.effect == "ref" else np.ones(())

        def step(carry, x):
            if situation.effect == "ref":
                counter[...] += 1
            elif situation.effect == "callback":
                jax.debug.callback(lambda x: seen.append(float(x[0])), x)
            # These two need `x` and the carry to be sharded alike.
            either = lax.cond(x.sum() > 0, lambda: x, lambda: carry)
            both = jnp.stack([carry, x]).sum(0)
            return jnp.sin(weight * either + both / counter[...]), (both, 1.5)

        carry, (ys, constant) = scan(step, init, xs, reverse=situation.reverse)
        return carry.sum() + jnp.sin(ys).sum() + constant.sum() + counter[...], (carry, ys)

    def function(*args):
        chosen = tuple(sorted(situation.differentiated))
        (total, results), gradients = jax.value_and_grad(loss, chosen, has_aux=True)(*args)
        return jnp.zeros_like(args[0]) + total, *results, gradients

    specs = ROW, ROW, ROWS
    out_specs = ROW, ROW, ROWS, tuple(specs[i] for i in sorted(situation.differentiated))
    results = run_sharded(situation.sharding, function, situation.inputs(), specs, out_specs)
    jax.effects_barrier()
    return results, sorted(seen)


situations = st.builds(
    Situation,
    length=st.integers(1, 7),
    reverse=st.booleans(),
    differentiated=st.frozensets(st.integers(0, 2), min_size=1),
    sharding=st.sampled_from(["explicit", "shard_map", None] if MODERN else [None]),
    effect=st.sampled_from([None, "callback", "ref"] if MODERN else [None, "callback"]),
)


# Each example costs a compilation for each drop-in, so shrinking would take minutes.
@seed(0)
@settings(max_examples=2, database=None, deadline=None, phases=[Phase.explicit, Phase.generate])
@given(situations)
@example(Situation(5, True, frozenset({2}), "explicit" if MODERN else None, None))
@example(Situation(5, False, frozenset({0, 2}), "shard_map" if MODERN else None, None))
@example(Situation(4, False, frozenset({0}), None, "callback"))
def test_any_derivative_sharding_and_effect(scan, shortened, assert_same, situation):
    situation = shortened(situation)
    (ours, our_effects), (theirs, effects) = outcome(situation, scan), outcome(situation, lax.scan)
    assert_same(ours, theirs)
    # On old releases, a gradient of `lax.scan` loses its callbacks.
    assert our_effects in (effects, sorted(situation.inputs()[2][:, 0]))
    if situation.sharding:
        assert jax.tree.map(jax.typeof, ours) == jax.tree.map(jax.typeof, theirs)


@modern
@pytest.mark.parametrize("sharding", ["explicit", "shard_map"])
@pytest.mark.parametrize("method", ["auto", "chunked", "associative"])
def test_a_linear_scan_with_only_a_sharded(sharding, method):
    def gradient(a):
        return jax.grad(lambda a: linear_scan(a, np.ones(3), 1, method=method).sum())(a)

    result = run_sharded(sharding, gradient, (np.full((3, 2), 2.0),), (ROWS,), ROWS)
    assert np.asarray(result).tolist() == [[7, 7], [9, 9], [7, 7]]


@modern
def test_sharded_keys_as_outputs():
    def keys(data):
        return indexed_scan(lambda _, x: (None, jax.random.wrap_key_data(x)), None, data)[1]

    data = np.arange(12, dtype=np.uint32).reshape(3, 2, 2)
    result = run_sharded("explicit", keys, (data,), (ROWS,), ROWS)
    assert jax.typeof(result).sharding.spec == ROWS
    np.testing.assert_array_equal(jax.random.key_data(result), data)


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="deferred sums are incomplete here")
def test_a_batch_of_gradients_with_deferred_sums(scan):
    def product(gains, h):
        return scan(lambda h, gain: (jnp.dot(h, gain, out_sharding=ROW), None), h, gains)[0].sum()

    def gradients(gains, hs):
        return jax.reshard(jax.vmap(jax.grad(product), (None, 0))(gains, hs), PartitionSpec())

    args, specs = (
        (np.reshape([2.0, 3, 5], (3, 1, 1)), np.ones((2, 2, 1))),
        (PartitionSpec(reduced={"devices"}), ROWS),
    )
    assert (
        np.ravel(run_sharded("explicit", gradients, args, specs, None)).tolist() == [30, 20, 12] * 2
    )


@modern
def test_a_gradient_does_not_repeat_a_write(scan):
    def loss(weight, counter):
        def step(total, _):
            counter[...] += 1
            return total + weight * counter[...], None

        return scan(step, 0.0, None, 11)[0]

    counter = jax.new_ref(jnp.zeros(()))
    assert (jax.jit(jax.grad(loss))(1.0, counter), counter[...]) == (66, 11)


def with_effect_in_a_rule(kind, effect):
    """The sine, which has an effect only when it is differentiated."""
    if kind == "custom_jvp":
        sine = jax.custom_jvp(lambda x: jnp.sin(x))
        sine.defjvp(lambda x, dx: (effect(*x), (jnp.sin(*x), jnp.cos(*x) * dx[0]))[1])
    else:
        sine = jax.custom_vjp(lambda x: jnp.sin(x))
        sine.defvjp(lambda x: (effect(x), (jnp.sin(x), jnp.cos(x)))[1], lambda cos, g: (cos * g,))
    return sine


def last_of_27(scan, function, x):
    return scan(lambda carry, _: (function(carry), None), x, None, 27)[0]


@pytest.mark.parametrize(
    ("kind", "callback", "around"),
    [
        ("custom_vjp", "debug", lambda f: f),
        ("custom_jvp", "debug", jax.jit),
        ("custom_vjp", "io", lambda f: lambda x: lax.cond(x > 0, f, jnp.cos, x)),
    ],
)
def test_a_callback_in_a_derivative_rule_runs_once_a_step(kind, callback, around):
    def effect(x):
        if callback == "io":
            io_callback(seen.append, None, x)
        else:
            jax.debug.callback(seen.append, x)

    def calls(scan):
        seen.clear()
        sine = around(with_effect_in_a_rule(kind, effect))
        gradient = jax.jit(jax.value_and_grad(partial(last_of_27, scan, sine)))(1.0)[1]
        jax.effects_barrier()
        return float(gradient), len(seen)

    seen = []
    gradient, count = calls(lax.scan)
    assert calls(checkpointed_scan) == (pytest.approx(gradient), count)
    # On old releases, a gradient of `lax.scan` loses its callbacks.
    assert count == 27 or (count == 0 and not MODERN)


def test_a_callback_that_only_a_second_derivative_meets_is_refused():
    sine = with_effect_in_a_rule("custom_jvp", partial(jax.debug.print, "{}"))
    outer = jax.custom_jvp(lambda x: -jnp.cos(x))
    outer.defjvp(lambda x, dx: (-jnp.cos(*x), sine(*x) * dx[0]))

    def slope(x):
        return jax.jvp(partial(last_of_27, checkpointed_scan, outer), (x,), (1.0,))[1]

    with pytest.raises(NotImplementedError, match="would repeat a callback"):
        jax.eval_shape(jax.grad(slope), 1.0)


def test_a_step_may_hold_what_has_no_derivative():
    def total(scan, weight):
        def step(total, x):
            return total + weight * jax.pure_callback(np.square, x, x), None

        return scan(step, 0.0, jnp.arange(5.0))[0]

    assert jax.jit(jax.grad(partial(total, checkpointed_scan)))(1.0) == 30


def test_a_rule_that_asks_what_is_differentiated_gets_the_true_answer():
    @jax.custom_vjp
    def times(x, y):
        return x * y

    def forward(x, y):
        kept = {"x": y.value if x.perturbed else None, "y": x.value if y.perturbed else None}
        return x.value * y.value, kept

    def backward(kept, g):
        return tuple(None if kept[name] is None else kept[name] * g for name in "xy")

    def power(base):
        return checkpointed_scan(lambda c, _: (times(c, base), None), jnp.ones(()), None, 5)[0]

    times.defvjp(forward, backward, symbolic_zeros=True)
    assert jax.jit(jax.grad(power))(2.0) == 80


@modern
def test_a_ref_as_xs(scan):
    def step(total, row):
        row[...] += total
        return row[...], None

    rows = jax.new_ref(jnp.arange(4.0))
    assert (scan(step, 0.0, rows)[0], rows[...].tolist()) == (6, [0, 1, 3, 6])


@modern
def test_a_pullback_as_output(scan):
    def gradient(xs):
        _, pullbacks = scan(lambda carry, x: jax.vjp(jnp.multiply, carry, x), 1.0, xs)
        return scan(lambda later, pullback: pullback(later), 1.0, pullbacks, reverse=True)[1]

    assert jax.jit(gradient)(np.array([2.0, 3.0, 5.0])).tolist() == [15, 10, 6]


@modern
def test_a_step_with_an_effect_is_traced_once():
    counter, gains = jax.new_ref(jnp.ones(())), [2.0]

    def step(total, _):
        return total + gains.pop() * counter[...], None

    assert checkpointed_scan(step, 0.0, None, 3)[0] == 6


@pytest.mark.skipif(not MODERN, reason="old releases check nothing inside `jax.checkpoint`")
def test_checkify_sees_only_the_errors_of_the_step(scan):
    def total(xs):
        return scan(lambda total, x: (total + 1 / x, x), 0.0, xs)[0]

    checked = jax.jit(checkify.checkify(total, checkify.all_checks))
    assert checked(np.arange(1.0, 6))[0].get() is None
    assert "division by zero" in checked(np.arange(5.0))[0].get()


@modern
def test_checkify_sees_a_bad_index_in_a_recomputed_step():
    def lookups(table):
        return checkpointed_scan(lambda i, _: (i + 1, table[i]), 0, None, 7)[1]

    checked = jax.jit(checkify.checkify(lookups, checkify.index_checks))
    assert checked(np.ones(7))[0].get() is None
    assert "out-of-bounds" in checked(np.ones(6))[0].get()


def add_if_positive(total, x):
    return total + x if x > 0 else total, total


def test_python_control_flow_without_jit(scan):
    with jax.disable_jit():
        total, before = scan(add_if_positive, 0, np.array([1, -2, 3]))
    assert (total, before.tolist()) == (4, [0, 1, 1])


def test_python_control_flow_in_a_stream():
    with jax.disable_jit():
        assert stream_scan(add_if_positive, 0, [1, -2, 3], chunk_size=2) == 4


def exported(function, shape):
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
    return jax.export.export(jax.jit(function))(argument).call


@exports
def test_a_symbolic_length(scan):
    def sums(xs):
        return scan(lambda total, x: (total + x,) * 2, 0.0, xs)[1]

    if scan in (indexed_scan, checkpointed_scan):
        assert exported(sums, "n")(np.ones(3, np.float32)).tolist() == [1, 2, 3]
    else:
        with pytest.raises(ValueError, match="it is the symbolic dimension `n`"):
            exported(sums, "n")


@exports
@pytest.mark.parametrize("shape", ["n, 2", "64, n"])
def test_a_linear_scan_of_symbolic_shape(shape):
    states = exported(partial(linear_scan, 1, init=0), shape)(np.ones((64, 2), np.float32))
    assert states[-1].tolist() == [64, 64]
    with pytest.raises(ValueError, match="'chunked' needs a length that is known"):
        exported(partial(linear_scan, 1, init=0, method="chunked"), "n")


@jitted_scans
def test_a_repeated_eager_call_compiles_nothing(jitted_scan, caplog):
    def step(total, x):
        return total + x, total

    def compilations():
        caplog.clear()
        with jax.log_compiles():
            jitted_scan(step, 0, np.arange(5))
        return sum("Compiling" in message for message in caplog.messages)

    assert compilations() > 0
    assert compilations() == 0


@jitted_scans
def test_the_cache_is_no_staler_than_that_of_lax_scan(jitted_scan):
    class Step:
        gain = 1

        def __call__(self, total, x):
            return total + self.gain * x * table, None

    def check():
        ours, theirs = (scan(step, np.zeros(2), np.ones(2))[0] for scan in (jitted_scan, lax.scan))
        assert ours.tolist() in (theirs.tolist(), (2 * step.gain * table).tolist())

    step, table = Step(), np.ones(2, np.float32)
    check()
    table += 1
    check()
    step.gain = 2
    with jax.numpy_rank_promotion("warn"):  # Under other settings, JAX traces again.
        check()
    step = Step()  # It may get the address of the last one.
    step.gain = 3
    check()


@jitted_scans
def test_the_cache_frees_a_step_and_its_arrays(jitted_scan):
    def run():
        table = jnp.arange(3.0)

        def step(total, x):
            return total + table * x, None

        jitted_scan(step, jnp.zeros(3), np.ones(2))
        return weakref.ref(step), weakref.ref(table)

    references = run()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@modern
@pytest.mark.parametrize("source", ["xs", "carry"])
def test_the_check_for_reused_keys_tells_a_key_for_each_step_from_a_shared_one(scan, source):
    def noise(key, shares):
        def step(carry, own):
            total, chain = carry
            if source == "carry":
                chain, own = jax.random.split(chain)
            return (total + jax.random.normal(key if shares else own), chain), own.shape

        keys = jax.random.split(jax.random.clone(key), 11) if source == "xs" else None
        return scan(step, (0.0, jax.random.clone(key)), keys, length=11)[0][0]

    def check(shares):
        with jax.debug_key_reuse(True):
            return jax.eval_shape(jax.jit(partial(noise, shares=shares)), jax.random.key(0))

    assert check(shares=False).shape == ()
    with pytest.raises(jax.errors.KeyReuseError):
        check(shares=True)


@pytest.mark.skipif(
    not hasattr(jax.custom_vjp, "defvjp_with_logs"), reason="this release has no logs"
)
def test_a_pullback_gives_one_log_for_each_step_in_order(scan):
    square = jax.custom_vjp(jnp.square)
    square.defvjp_with_logs(lambda x: (x * x, x), lambda x, ct: ((2 * x * ct,), {"seen": x}))

    def step(total, row):
        x, limit = row  # The loop has no derivative, and the logs must be found all the same.
        scale = lax.while_loop(lambda s: s < limit, lambda s: s + limit, limit)
        return total + scale * jax.jit(square)(x), None

    xs = np.arange(9, dtype=np.float32)
    _, pullback = jax.vjp(lambda xs: scan(step, 0.0, (xs, np.ones(9)), reverse=True)[0], xs)
    (gradient,), logs = pullback.with_logs(1.0)
    np.testing.assert_array_equal(gradient, 2 * xs)
    np.testing.assert_array_equal(logs["seen"], xs)
