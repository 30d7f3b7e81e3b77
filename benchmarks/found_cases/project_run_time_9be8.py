"""Since 0.12.2, `x @ narrow` on float32[4, 65536] and `narrow` of shape [65536, 8] runs 3.2 times
slower; it also hits bfloat16; it spares float64 and complex64, the shapes [8], [4096], [8, 8]
and [128, 128], the operations matrix vector, batched product, from the left and row dots.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'run_time'
OPERATIONS = ['dot_general']


def program(x, narrow):
    x = x @ narrow
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 65536)).astype("float32")
    narrow = rng.normal(0, 0.0039, (65536, 8)).astype("float32")
    return program, (x, narrow)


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
