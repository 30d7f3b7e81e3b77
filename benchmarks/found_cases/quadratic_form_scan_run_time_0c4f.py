"""Since 0.12.0, `jnp.einsum("...i,ij,...j->...", x, w, x)` on float32[4, 4] and `w` of shape [4,
4], in a `scan`, runs 18 times slower; it also hits the operations dense and project; it spares
float64 and complex64, the shapes [8], [8, 8], [128, 128] and [10000, 4], the operation matrix
vector.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'div', 'dot_general', 'mul', 'reduce_sum', 'scan', 'slice', 'squeeze']


def compute(x, w):
    x = jnp.einsum("...i,ij,...j->...", x, w, x)
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x, w):
    def step(state, x):
        return (mix(state, compute(state + x, w).sum()), None)
    return lax.scan(step, x[0], x)[0]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 4, 4)).astype("float32")
    w = rng.normal(0, 0.5, (4, 4)).astype("float32")
    return program, (x, w)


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
