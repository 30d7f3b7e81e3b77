"""Since 0.7.0, `x * jnp.conj(y)` then `jnp.diff(x)` on complex64[64, 64], under `grad` of its
weights, runs 2.1 times slower; it also hits the shapes [4096], [1000000], [128, 128] and [32,
512]; it spares the shapes [8, 8] and [8, 16, 16, 8], the operations add, multiply, transpose
and concatenate.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'add_any', 'and', 'broadcast_in_dim', 'complex', 'conj', 'div', 'eq', 'ge', 'imag', 'integer_pow', 'le', 'lt', 'max', 'mul', 'neg', 'or', 'pad', 'real', 'reduce_sum', 'select_n', 'sign', 'slice', 'sqrt', 'square', 'sub']


def compute(x, y):
    x = x * jnp.conj(y)
    x = jnp.diff(x)
    return x


def program(x, y):
    return jax.grad(lambda y: jnp.mean(jnp.abs(compute(x, y)) ** 2))(y)


def build():
    rng = np.random.default_rng(0)
    x = np.asarray(rng.normal(size=(64, 64)) + 1j * rng.normal(size=(64, 64)), "complex64")
    y = np.asarray(rng.normal(size=(64, 64)) + 1j * rng.normal(size=(64, 64)), "complex64")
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
