"""Since 0.12.0, `jnp.concatenate([x, y], -1)` then `x[..., columns]` on complex128[16, 28, 28, 3]
needs 1.2 MB of temporary memory where it needed 0.0 MB; it also hits the shape [10000, 4], the
operation take rows; it spares float32, float64, bfloat16 and int32, the shapes [8], [4096],
[1000000] and [128, 128], the operations transpose, stack and scatter add.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

METRIC = 'temp_bytes'
OPERATIONS = ['add', 'broadcast_in_dim', 'concatenate', 'gather', 'lt', 'select_n']


def program(x, y, columns):
    x = jnp.concatenate([x, y], -1)
    x = x[..., columns]
    return x


def build():
    rng = np.random.default_rng(0)
    x = np.asarray(rng.normal(size=(16, 28, 28, 3)) + 1j * rng.normal(size=(16, 28, 28, 3)), "complex128")
    y = np.asarray(rng.normal(size=(16, 28, 28, 3)) + 1j * rng.normal(size=(16, 28, 28, 3)), "complex128")
    columns = rng.integers(0, 6, (6,), "int32")
    return program, (x, y, columns)


if __name__ == "__main__":

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("temp_bytes:", fn.lower(*args).compile().memory_analysis().temp_size_in_bytes)
