"""Since 0.10.2, `x @ v` on float32[100] compiles 2.4 times slower; it also hits float64, bfloat16,
int32 and complex64, the operation row dots; it spares the shapes [4096], [1000000], [8, 8] and
[128, 128], the operation dense.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'compile_time'
OPERATIONS = ['dot_general']


def program(x, v):
    x = x @ v
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100,)).astype("float32")
    v = rng.normal(size=(100,)).astype("float32")
    return program, (x, v)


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
