"""Since 0.12.0, `jnp.einsum("...ik,...jk->...ij", x, y) / 4` on float32[4, 4], in a `scan`, runs
20 times slower; it also hits bfloat16, the operation from the left; it spares float64 and
complex64, the shapes [8, 8], [128, 128], [32, 512] and [37, 53], the operation matrix vector.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'div', 'dot_general', 'mul', 'scan', 'slice', 'squeeze']


def compute(x, y):
    x = jnp.einsum("...ik,...jk->...ij", x, y) / 4
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x, y):
    def step(state, x):
        return (mix(state, compute(state + x, y)), None)
    return lax.scan(step, x[0], x)[0]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 4, 4)).astype("float32")
    y = rng.normal(size=(4, 4)).astype("float32")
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
