"""Since 0.12.2, `jnp.linalg.slogdet(x + 8 * jnp.eye(4, dtype=x.dtype))[1]` on float32[1000, 4, 4]
runs 3.1 times slower; it also hits float64, the operations solve and inverse; it spares the
shapes [8, 8], [128, 128] and [8, 64, 64], the operations cholesky and solve triangular.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'and', 'broadcast_in_dim', 'concatenate', 'convert_element_type', 'copy', 'eq', 'gather', 'iota', 'log', 'lt', 'lu', 'mul', 'ne', 'reduce_or', 'reduce_sum', 'rem', 'select_n']


def program(x):
    x = jnp.linalg.slogdet(x + 8 * jnp.eye(4, dtype=x.dtype))[1]
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 4, 4)).astype("float32")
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
