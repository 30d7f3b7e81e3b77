"""Since 0.11.1, plain arithmetic on int32 scalars, in a `scan` that carries 8 arrays, runs 380
times slower; it also hits float32, float64 and complex64; it spares bfloat16, the shapes [8],
[4096], [1000000] and [8, 8].
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['add', 'and', 'convert_element_type', 'eq', 'lt', 'ne', 'rem', 'scan', 'select_n', 'slice', 'squeeze']


def compute(x):
    return x


def mix(state, new):
    return (state + new) % 97


def program(x):
    def step(states, x):
        feeds = [x, *states[:-1]]
        return ([mix(state, compute(feed)) for state, feed in zip(states, feeds)], states[-1])
    return lax.scan(step, [x[0]] * 8, x)[1]


def build():
    rng = np.random.default_rng(0)
    x = rng.integers(-9, 10, (10000,), "int32")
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
