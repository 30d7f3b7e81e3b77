"""Since 0.12.2, `x.var(-1)` then `jnp.interp(x, jnp.linspace(-3, 3, 5, dtype=x.dtype), taps)` on
float64[64], in a `scan` that stacks its outputs, under `grad`, runs 2.6 times slower; it also
hits the shape [8, 8], the operation softmax; it spares float32, the shapes [8], [4096],
[1000000] and [128, 128], the operation sum.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'add_any', 'and', 'broadcast_in_dim', 'call_hi_primitive', 'concatenate', 'convert_element_type', 'div', 'dynamic_slice', 'eq', 'ge', 'gt', 'integer_pow', 'iota', 'lt', 'max', 'min', 'mul', 'ne', 'neg', 'not', 'pad', 'reduce_sum', 'reshape', 'scan', 'select_n', 'slice', 'square', 'squeeze', 'stop_gradient', 'sub']


def compute(x, taps):
    x = x.var(-1)
    x = jnp.interp(x, jnp.linspace(-3, 3, 5, dtype=x.dtype), taps)
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def level_1(x, taps):
    def step(state, x):
        out = compute(state + x, taps)
        return (mix(state, out), out)
    return lax.scan(step, x[0], x)[1]


def program(x, taps):
    return jax.grad(lambda x: jnp.sum(level_1(x, taps) ** 2))(x)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 64)).astype("float64")
    taps = rng.normal(size=(5,)).astype("float64")
    return program, (x, taps)


if __name__ == "__main__":
    import time

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    times = []
    while len(times) < 6 or sum(times[1:]) < 0.5:
        start = time.perf_counter()
        jax.block_until_ready(fn(*args))
        times.append(time.perf_counter() - start)
    print(f"run_time: {sorted(times)[len(times) // 4]:.3g} s")
