from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.sparse.linalg import cg


def apply(xp: ModuleType, x: Any) -> Any:
    return x


def solve(b: Any) -> Any:
    return cg(lambda x: apply(jnp, x), b, tol=1e-06, maxiter=2)[0]


def build() -> Any:
    return (solve, (np.random.default_rng(0).standard_normal(2, "f"),))


if __name__ == "__main__":
    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("stablehlo_chars:", len(fn.lower(*args).as_text()))
