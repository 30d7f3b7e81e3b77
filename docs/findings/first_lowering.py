from typing import Any

import jax.numpy as jnp
import numpy as np


def build() -> Any:
    return (jnp.negative, (np.ones(1, "f"),))


if __name__ == "__main__":
    import time

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    start = time.perf_counter()
    fn.lower(*args)
    print(f"tracing and lowering: {time.perf_counter() - start:.3g} s")
