"""Since 0.12.1, `jnp.sin(x)` on float32[16, 16] compiles 5.2 times slower; it also hits float64.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'compile_time'
OPERATIONS = ['sin']


def program(x):
    x = jnp.sin(x)
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 16)).astype("float32")
    return program, (x,)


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
