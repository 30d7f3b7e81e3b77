from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.experimental import io_callback


def build() -> Any:

    def fn(xs: Any) -> Any:

        def step(total: Any, x: Any) -> Any:
            io_callback(lambda value: None, None, total, ordered=True)
            return (total, None)

        return lax.scan(step, jnp.float32(0), xs)[0]

    return (fn, (jnp.ones(31, "float32"),))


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
