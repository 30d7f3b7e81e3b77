import jax
import jax.numpy as jnp
from jax import lax


def loss(weight, first, xs):

    def step(h, x):
        return (h @ weight, None)

    def block(h, xs):
        return lax.scan(step, h, xs)

    def blocks(h, xs):
        return lax.scan(block, h, xs)

    return lax.scan(blocks, first, xs)[0].sum()


def build():
    return (jax.grad(loss), (jnp.eye(32), jnp.ones((32, 32)), jnp.ones((16, 16, 16))))


if __name__ == "__main__":
    import cProfile
    import pstats

    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    profile = cProfile.Profile()
    profile.runcall(fn.lower, *args)
    print("calls while lowering:", pstats.Stats(profile).total_calls)
