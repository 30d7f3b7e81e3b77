"""Since 0.12.0, `jnp.sqrt(x * x + 1)` on float32[4, 128, 32], in a `scan` that stacks its outputs
with `unroll=4`, compiles 3.0 times slower; it also hits the operation log; it spares bfloat16
and complex64, scalars, the shapes [8], [4096], [1000000] and [8, 8], the operations exp and
sin.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'compile_time'
OPERATIONS = ['abs', 'add', 'div', 'mul', 'scan', 'slice', 'sqrt', 'squeeze']


def compute(x):
    x = jnp.sqrt(x * x + 1)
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
    x = rng.normal(size=(64, 4, 128, 32)).astype("float32")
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
