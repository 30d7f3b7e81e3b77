import numpy as np
from jax import lax

STEPS = 48


def step(later, inputs):
    reward, discount = inputs
    total = reward + discount * later
    return (total, total)


def discounted(rewards, discounts):
    return lax.scan(step, 0.0, (rewards, discounts), reverse=True, unroll=True)[1]


def build():
    rng = np.random.default_rng(0)
    return (discounted, (rng.normal(size=STEPS), rng.uniform(size=STEPS)))


if __name__ == "__main__":
    import jax
    import jaxlib

    print("jax", jax.__version__, "jaxlib", jaxlib.__version__, flush=True)
    fn, args = build()
    args = jax.tree_util.tree_map(lambda x: jax.device_put(x) if hasattr(x, "shape") else x, args)
    fn = fn if hasattr(fn, "lower") else jax.jit(fn)
    print("lines of HLO:", fn.lower(*args).compile().as_text().count(" = "))
