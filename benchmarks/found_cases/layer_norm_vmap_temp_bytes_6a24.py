"""Since 0.10.2, `jax.nn.standardize(x) * v` on float64[10000, 4], under `vmap`, with its input
donated, needs 10.2 MB of temporary memory where it needed 5.1 MB; it also hits float32, the
shapes [8, 16, 16, 8] and [2, 4, 8, 16, 16], the operations softmax and log softmax; it spares
bfloat16, the shapes [8], [4096], [1000000] and [8, 8], the operation centre columns.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

DONATE = (0,)

METRIC = 'temp_bytes'
OPERATIONS = ['add', 'broadcast_in_dim', 'convert_element_type', 'div', 'max', 'mul', 'reduce_sum', 'rsqrt', 'square', 'sub']


def compute(x, v):
    x = jax.nn.standardize(x) * v
    return x


def program(x, v):
    return jax.vmap(lambda x: compute(x, v))(x)


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(32, 10000, 4)).astype("float64")
    v = rng.normal(size=(4,)).astype("float64")
    return program, (x, v)


if __name__ == "__main__":

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = jax.jit(fn, donate_argnums=DONATE)
    print("temp_bytes:", fn.lower(*args).compile().memory_analysis().temp_size_in_bytes)
