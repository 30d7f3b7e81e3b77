"""Since 0.10.2, `jax.nn.standardize(x) * v` on float64[10000, 4] runs 2.4 times slower; it also
hits float32 and bfloat16, the operations sum and sum rows; it spares the shapes [8], [4096],
[1000000] and [8, 8], the operation sum all.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

METRIC = 'run_time'
OPERATIONS = ['add', 'broadcast_in_dim', 'convert_element_type', 'div', 'max', 'mul', 'reduce_sum', 'rsqrt', 'square', 'sub']


def program(x, v):
    x = jax.nn.standardize(x) * v
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10000, 4)).astype("float64")
    v = rng.normal(size=(4,)).astype("float64")
    return program, (x, v)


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
