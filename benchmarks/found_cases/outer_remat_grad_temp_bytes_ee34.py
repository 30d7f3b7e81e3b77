"""Since 0.11.1, `x[..., :, None] * v` on float64[100, 100], under `checkpoint`, under `grad`,
needs 8.0 MB of temporary memory where it needed 0.0 MB; it also hits float32, the shapes [128,
128], [10000, 4], [8, 64, 64] and [8, 16, 16, 8]; it spares complex64, the operations dense,
project, matrix vector and batched product.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

METRIC = 'temp_bytes'
OPERATIONS = ['broadcast_in_dim', 'integer_pow', 'mul', 'reduce_sum', 'remat2', 'reshape']


def compute(x, v):
    x = x[..., :, None] * v
    return x


def level_1(x, v):
    return jax.checkpoint(lambda x: compute(x, v))(x)


def program(x, v):
    return jax.grad(lambda x: jnp.sum(level_1(x, v) ** 2))(x)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 100)).astype("float64")
    v = rng.normal(size=(100,)).astype("float64")
    return program, (x, v)


if __name__ == "__main__":

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("temp_bytes:", fn.lower(*args).compile().memory_analysis().temp_size_in_bytes)
