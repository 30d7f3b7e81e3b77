"""Since 0.10.2, `jnp.maximum(x, y)` on float32[127, 255], under `vmap`, under `grad` of its
weights, needs 12.4 MB of temporary memory where it needed 0.0 MB; it also hits float64, the
shapes [4096], [1000000], [128, 128] and [10000, 4]; it spares bfloat16, scalars, the shapes [8]
and [8, 8], the operations add, multiply, add bias and where.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'temp_bytes'
OPERATIONS = ['broadcast_in_dim', 'div', 'eq', 'integer_pow', 'max', 'mul', 'reduce_sum', 'reshape', 'select_n']


def compute(x, y):
    x = jnp.maximum(x, y)
    return x


def level_1(x, y):
    return jax.vmap(lambda x: compute(x, y))(x)


def program(x, y):
    return jax.grad(lambda y: jnp.mean(level_1(x, y) ** 2))(y)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(32, 127, 255)).astype("float32")
    y = rng.normal(size=(127, 255)).astype("float32")
    return program, (x, y)


if __name__ == "__main__":

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("temp_bytes:", fn.lower(*args).compile().memory_analysis().temp_size_in_bytes)
