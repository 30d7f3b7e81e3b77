"""Since 0.12.2, `(jnp.abs(x) + 0.1) ** 0.75` on float32[7, 13], in a `scan`, runs 4.0 times
slower; it also hits float64 and bfloat16, scalars, the shape [8]; it spares the shapes [4096],
[8, 8], [128, 128] and [10000, 4], the operations exp, tanh, log and sin.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'div', 'mul', 'pow', 'scan', 'slice', 'squeeze']


def compute(x):
    x = (jnp.abs(x) + 0.1) ** 0.75
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x):
    def step(state, x):
        return (mix(state, compute(state + x)), None)
    return lax.scan(step, x[0], x)[0]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 7, 13)).astype("float32")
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
