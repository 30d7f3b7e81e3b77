"""Since 0.12.1, max pool on float32[4, 128, 32], in a `scan` that carries 8 arrays, runs 2.5 times
slower; it also hits the shapes [128, 128], [32, 512], [37, 53] and [8, 64, 64]; it spares the
shape [8, 8], the operations conv1d layer, moving average and min pool.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'div', 'mul', 'reduce_window_max', 'scan', 'slice', 'squeeze']


def compute(x):
    x = lax.reduce_window(x, -np.inf, lax.max, (1,) * (x.ndim - 2) + (2, 2), (1,) * x.ndim, "SAME")
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x):
    def step(states, x):
        feeds = [x, *states[:-1]]
        return ([mix(state, compute(feed)) for state, feed in zip(states, feeds)], states[-1])
    return lax.scan(step, [x[0]] * 8, x)[1]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 4, 128, 32)).astype("float32")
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
