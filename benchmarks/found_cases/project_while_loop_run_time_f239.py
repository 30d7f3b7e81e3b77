"""Since 0.12.0, `x @ narrow` on complex64[2], in a `while_loop`, runs 6.6 times slower; it also
hits the shape [8], the operations dense and quadratic form; it spares float32, float64 and
bfloat16, the shapes [4096], [8, 8], [128, 128] and [10000, 4], the operations matrix vector and
row dots.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'run_time'
OPERATIONS = ['abs', 'add', 'and', 'complex', 'convert_element_type', 'div', 'dot_general', 'imag', 'lt', 'mul', 'real', 'reduce_max', 'while']


def compute(x, narrow):
    x = x @ narrow
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x, narrow):
    def goes_on(state):
        return (state[0] < 1000) & (jnp.abs(state[1]).max() < 1000)

    def step(state):
        return (state[0] + 1, mix(state[1], compute(state[1], narrow)))
    return lax.while_loop(goes_on, step, (0, x))[1]


def build():
    rng = np.random.default_rng(0)
    x = np.asarray(rng.normal(size=(2,)) + 1j * rng.normal(size=(2,)), "complex64")
    narrow = np.asarray(rng.normal(0, 0.71, (2, 2)) + 1j * rng.normal(0, 0.71, (2, 2)), "complex64")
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
