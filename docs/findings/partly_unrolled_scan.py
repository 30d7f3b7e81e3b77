import jax.numpy as jnp
import numpy as np
from jax import lax


def horner(coefficients, x):
    return lax.scan(lambda y, c: (y * x + c, None), jnp.zeros_like(x), coefficients, unroll=16)[0]


def build():
    rng = np.random.default_rng(0)
    return (horner, (rng.normal(size=10000).astype("f"), rng.uniform(size=100).astype("f")))


if __name__ == "__main__":
    import time

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    times = []
    for _ in range(6):
        start = time.perf_counter()
        jax.block_until_ready(fn(*args))
        times.append(time.perf_counter() - start)
    print(f"run_time: {min(times):.3g} s")
