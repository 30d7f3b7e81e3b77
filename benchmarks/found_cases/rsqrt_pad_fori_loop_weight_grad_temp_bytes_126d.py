"""Since 0.12.2, `x * lax.rsqrt(y ** 2 + 1)` then `jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(1, 1)])`
on float32[4096, 16], in a `fori_loop`, under `grad` of its weights, needs 5.2 MB of temporary
memory where it needed 2.4 MB; it also hits float64, the shapes [10000, 4] and [8, 64, 64], the
operations transpose and concatenate; it spares the operation arctan2.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

METRIC = 'temp_bytes'
OPERATIONS = ['abs', 'add', 'add_any', 'broadcast_in_dim', 'convert_element_type', 'div', 'ge', 'integer_pow', 'mul', 'neg', 'pad', 'reduce_sum', 'rsqrt', 'scan', 'select_n', 'slice']


def compute(x, y):
    x = x * lax.rsqrt(y ** 2 + 1)
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(1, 1)])
    return x


def mix(state, new):
    return 0.9 * state + 0.1 * new / (1 + jnp.abs(new))


def level_1(x, y):
    return lax.fori_loop(0, 4, lambda _, x: mix(x, compute(x, y).sum()), x)


def program(x, y):
    return jax.grad(lambda y: jnp.mean(level_1(x, y) ** 2))(y)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4096, 16)).astype("float32")
    y = rng.normal(size=(4096, 16)).astype("float32")
    return program, (x, y)


if __name__ == "__main__":

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("temp_bytes:", fn.lower(*args).compile().memory_analysis().temp_size_in_bytes)
