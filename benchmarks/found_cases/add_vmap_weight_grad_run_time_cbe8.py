"""Since 0.10.2, `x + y` on float64[127, 255], under `vmap`, under `grad` of its weights, runs 16
times slower; it also hits float32, the shapes [4096], [1000000], [128, 128] and [10000, 4], the
operation multiply; it spares bfloat16 and complex64, scalars, the shapes [8] and [8, 8], the
operations add bias, where and scale rows.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

METRIC = 'run_time'
OPERATIONS = ['add', 'broadcast_in_dim', 'div', 'integer_pow', 'mul', 'reduce_sum', 'reshape']


def compute(x, y):
    x = x + y
    return x


def level_1(x, y):
    return jax.vmap(lambda x: compute(x, y))(x)


def program(x, y):
    return jax.grad(lambda y: jnp.mean(level_1(x, y) ** 2))(y)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8, 127, 255)).astype("float64")
    y = rng.normal(size=(127, 255)).astype("float64")
    return program, (x, y)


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
