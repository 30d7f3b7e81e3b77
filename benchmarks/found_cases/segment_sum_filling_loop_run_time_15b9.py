"""Since 0.12.2, `jax.ops.segment_sum(x, rows, 32)` on float32[32, 32], in a `fori_loop` that
updates an array row by row, runs 2.9 times slower; it also hits the shape [37, 53]; it spares
float64 and int32, the shapes [8, 8], [128, 128], [10000, 4] and [32, 512], the operations take
rows, take and take along axis.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'broadcast_in_dim', 'convert_element_type', 'div', 'dynamic_slice', 'lt', 'mul', 'scan', 'scatter', 'scatter-add', 'select_n', 'squeeze', 'sub']


def compute(x, rows):
    x = jax.ops.segment_sum(x, rows, 32)
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x, rows):
    return lax.fori_loop(1, 256, lambda i, x: x.at[i].set(mix(x[i], compute(x[i - 1], rows))), x)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(256, 32, 32)).astype("float32")
    rows = rng.integers(0, 32, (32,), "int32")
    return program, (x, rows)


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
