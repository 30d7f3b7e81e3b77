"""Since 0.12.1, recurrence on float32[16, 64], in a `fori_loop`, with its other arrays as
constants, compiles 2.3 times slower; it also hits float64, bfloat16 and complex64, the shapes
[128, 128], [10000, 4], [32, 512] and [37, 53].
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'compile_time'
OPERATIONS = ['abs', 'add', 'concatenate', 'div', 'mul', 'pad', 'scan', 'slice']


def compute(x, y):
    x = lax.associative_scan(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]), (y / 4, x), axis=x.ndim - 2)[1]
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def program(x, y):
    return lax.fori_loop(0, 256, lambda _, x: mix(x, compute(x, y)), x)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 64)).astype("float32")
    y = rng.normal(size=(16, 64)).astype("float32")
    return lambda x: program(x, jnp.asarray(y)), (x,)


if __name__ == "__main__":
    import time

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    jax.jit(jax.numpy.tanh).lower(1.0).compile()  # The compiler's own start is not to count.
    lowered = fn.lower(*args)
    start = time.perf_counter()
    lowered.compile()
    print(f"compile_time: {time.perf_counter() - start:.3g} s")
