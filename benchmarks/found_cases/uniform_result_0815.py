"""Since 0.5.0, `x * jax.random.uniform(key, x.shape, "float32")` on float32 scalars gives another
result; it also hits float64 and bfloat16, the shapes [8], [4096], [1000000] and [8, 8], the
operations normal and randint; it spares the operation dropout.
"""

import jax
import jax.numpy as jnp
import numpy as np

METRIC = 'result'
OPERATIONS = ['add', 'bitcast_convert_type', 'convert_element_type', 'max', 'mul', 'or', 'random_bits', 'random_wrap', 'reshape', 'shift_right_logical', 'sub']


def program(x, key):
    x = x * jax.random.uniform(key, x.shape, "float32")
    return x


def build():
    rng = np.random.default_rng(0)
    x = rng.normal(size=()).astype("float32")
    key = np.array([0, 42], "uint32")
    return program, (x, key)


if __name__ == "__main__":

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("result:", jax.block_until_ready(fn(*args)))
