"""Since 0.12.1, `jnp.arccos(x / (1 + x * x))` then `jnp.swapaxes(x, -1, -2)` on float64[64, 64],
in a `scan` with `unroll=4`, runs 2.8 times slower; it also hits float32, the shapes [128, 128],
[8, 64, 64] and [2, 4, 8, 16, 16]; it spares bfloat16, the shapes [8, 8], [10000, 4], [32, 512]
and [37, 53], the operations exp, tanh, concatenate and stack.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

METRIC = 'run_time'
OPERATIONS = ['abs', 'acos', 'add', 'div', 'mul', 'scan', 'slice', 'squeeze', 'transpose']


def compute(x):
    x = jnp.arccos(x / (1 + x * x))
    x = jnp.swapaxes(x, -1, -2)
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x):
    def step(state, x):
        return (mix(state, compute(state + x)), None)
    return lax.scan(step, x[0], x, unroll=4)[0]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 64, 64)).astype("float64")
    return program, (x,)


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
