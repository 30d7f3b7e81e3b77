from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np


def reduce(xp: ModuleType, x: Any) -> Any:
    odds = x
    return (odds / odds.sum(axis=1, keepdims=True), xp.sum(xp.diff(x)))


def build() -> Any:
    return (lambda x: reduce(jnp, x), (np.random.default_rng(0).standard_normal((256, 256), "f"),))


if __name__ == "__main__":
    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("temp_bytes:", fn.lower(*args).compile().memory_analysis().temp_size_in_bytes)
