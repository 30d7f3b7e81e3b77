"""Since 0.12.0, `jnp.sin(x)` on complex64[512, 512], in a `scan` that stacks its outputs with
`unroll=4`, runs 5.8 times slower; it also hits the shapes [4096], [8, 8], [128, 128] and
[10000, 4], the operations exp, log and cos; it spares float32, float64 and bfloat16, scalars,
the operation sqrt.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'convert_element_type', 'div', 'mul', 'scan', 'sin', 'slice', 'squeeze']


def compute(x):
    x = jnp.sin(x)
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x):
    def step(state, x):
        out = compute(state + x)
        return (mix(state, out), out)
    return lax.scan(step, x[0], x, unroll=4)[1]


def build():
    rng = np.random.default_rng(0)
    x = np.asarray(rng.normal(size=(4, 512, 512)) + 1j * rng.normal(size=(4, 512, 512)), "complex64")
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
