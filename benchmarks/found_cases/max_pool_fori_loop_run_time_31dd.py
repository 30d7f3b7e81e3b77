"""Since 0.12.1, max pool on float64[4, 16384], in a `fori_loop`, runs 2.4 times slower; it also
hits float32; it spares the shapes [8, 8], [10000, 4] and [8, 16, 16, 8], the operations moving
average and min pool.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'div', 'mul', 'reduce_window_max', 'scan']


def compute(x):
    x = lax.reduce_window(x, -np.inf, lax.max, (1,) * (x.ndim - 2) + (2, 2), (1,) * x.ndim, "SAME")
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x):
    return lax.fori_loop(0, 4, lambda _, x: mix(x, compute(x)), x)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 16384)).astype("float64")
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
