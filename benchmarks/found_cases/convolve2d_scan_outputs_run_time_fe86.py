"""Since 0.11.0, `jax.scipy.signal.convolve2d(jnp.pad(x, 1), stencil, "valid")` on float32[256,
256] and `stencil` of shape [3, 3], in a `scan` that stacks its outputs, runs 2.3 times slower;
it spares bfloat16, the shape [10000, 4], the operations moving average and min pool.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'broadcast_in_dim', 'conv_general_dilated', 'convert_element_type', 'div', 'mul', 'pad', 'rev', 'scan', 'slice', 'squeeze']


def compute(x, stencil):
    x = jax.scipy.signal.convolve2d(jnp.pad(x, 1), stencil, "valid")
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x, stencil):
    def step(state, x):
        out = compute(state + x, stencil)
        return (mix(state, out), out)
    return lax.scan(step, x[0], x)[1]


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 256, 256)).astype("float32")
    stencil = rng.normal(0, 0.58, (3, 3)).astype("float32")
    return program, (x, stencil)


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
