"""Since 0.10.2, `jnp.stack([x, -x], -1)` on float64[2, 16, 16, 16, 3], in a `scan`, runs 2.9 times
slower; it also hits the operation transpose; it spares float32, bfloat16, int32 and complex64,
scalars, the shapes [8], [4096], [1000000] and [8, 8].
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'div', 'mul', 'neg', 'reduce_sum', 'scan', 'slice', 'squeeze', 'stack']


def compute(x):
    x = jnp.stack([x, -x], -1)
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x):
    def step(state, x):
        return (mix(state, compute(state + x).sum()), None)
    return lax.scan(step, x[0], x)[0]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 2, 16, 16, 16, 3)).astype("float64")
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
