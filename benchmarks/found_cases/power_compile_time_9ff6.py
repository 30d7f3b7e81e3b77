"""Since 0.12.2, `(jnp.abs(x) + 0.1) ** 0.75` on float32[16, 256, 256] compiles 6.0 times slower;
it also hits the shapes [8], [8, 8], [128, 128] and [32, 512]; it spares bfloat16, the
operations exp, tanh, log and sin.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'compile_time'
OPERATIONS = ['abs', 'add', 'pow']


def program(x):
    x = (jnp.abs(x) + 0.1) ** 0.75
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 256, 256)).astype("float32")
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
