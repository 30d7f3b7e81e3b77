"""Since 0.12.2, `x.reshape(*x.shape[:-2], -1)` on int32[100, 3], in a `fori_loop` that updates an
array row by row, runs 2.6 times slower; it also hits float64, the operations transpose,
concatenate, stack and stack last; it spares float32, bfloat16 and complex64, the shapes [8, 8],
[128, 128], [10000, 4] and [32, 512].
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['add', 'and', 'broadcast_in_dim', 'convert_element_type', 'dynamic_slice', 'eq', 'lt', 'ne', 'reduce_sum', 'rem', 'reshape', 'scan', 'scatter', 'select_n', 'squeeze', 'sub']


def compute(x):
    x = x.reshape(*x.shape[:-2], -1)
    return x


def mix(state, new):
    return (state + new) % 97


def program(x):
    return lax.fori_loop(1, 1000, lambda i, x: x.at[i].set(mix(x[i], compute(x[i - 1]).sum())), x)


def build():
    rng = np.random.default_rng(0)
    x = rng.integers(-9, 10, (1000, 100, 3), "int32")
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
