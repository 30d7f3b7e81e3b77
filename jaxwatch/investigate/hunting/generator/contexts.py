"""What a chain of operations runs inside: a loop, `vmap`, a gradient and the like."""

from dataclasses import dataclass
from typing import Literal

Takes = Literal["one", "many"]  # An array as the inner function takes it, or `count` of them.
Gives = Literal["result", "results", "input", "inputs", "weights"]


@dataclass(frozen=True)
class ContextKind:
    """A function of `x` around an inner one.

    In its code, `INNER(a)` calls the inner function, and `MIX(a, b)` moves the state `a` towards
    that function's result `b`. So every step of a loop has new input, and all of it is used.
    """

    words: str  # They complete a sentence about an operation.
    takes: Takes
    gives: Gives
    code: str
    loop_weight: int = 0  # How often it is drawn among the loops.
    calls: int = 1  # Of the inner function, for each of `count`.
    can_unroll: bool = False
    has_gradient: bool = True
    is_derivative: bool = False
    repeats_inner: bool = True  # Whether `count` multiplies the inner function's work.


CONTEXTS = {
    "vmap": ContextKind(
        "under `vmap`", "many", "results", "return jax.vmap(lambda x: INNER(x))(x)"
    ),
    "grad": ContextKind(
        "under `grad`",
        "one",
        "input",
        "return jax.grad(lambda x: jnp.sum(SQUARE(INNER(x))))(x)",
        is_derivative=True,
    ),
    "weight_grad": ContextKind(
        "under `grad` of its weights",
        "one",
        "weights",
        "return jax.grad(lambda {weights}: jnp.mean(SQUARE(INNER(x))))({weights})",
        is_derivative=True,
    ),
    "jvp": ContextKind(
        "under `jvp`",
        "one",
        "result",
        "return jax.jvp(lambda x: INNER(x), (x,), (1 - x,))[1]",
        is_derivative=True,
    ),
    "remat": ContextKind(
        "under `checkpoint`", "one", "result", "return jax.checkpoint(lambda x: INNER(x))(x)"
    ),
    "cond": ContextKind(
        "in a `cond`",
        "one",
        "result",
        "return lax.cond(x.ravel()[0].real > 0, lambda x: INNER(x), lambda x: -INNER(-x), x)",
        calls=2,
    ),
    "scan": ContextKind(
        "in a `scan`",
        "many",
        "input",
        """
def step(state, x):
    return MIX(state, INNER(state + x)), None

return lax.scan(step, x[0], x{unroll})[0]
""",
        loop_weight=5,
        can_unroll=True,
    ),
    "scan_outputs": ContextKind(
        "in a `scan` that stacks its outputs",
        "many",
        "results",
        """
def step(state, x):
    out = INNER(state + x)
    return MIX(state, out), out

return lax.scan(step, x[0], x{unroll})[1]
""",
        loop_weight=6,
        can_unroll=True,
    ),
    "scan_states": ContextKind(
        "in a `scan` that carries 8 arrays",
        "many",
        "inputs",
        """
def step(states, x):
    feeds = [x, *states[:-1]]
    return [MIX(state, INNER(feed)) for state, feed in zip(states, feeds)], states[-1]

return lax.scan(step, [x[0]] * 8, x)[1]
""",
        loop_weight=1,
        calls=8,
    ),
    "map": ContextKind(
        "under `lax.map`", "many", "results", "return lax.map(lambda x: INNER(x), x)", loop_weight=1
    ),
    "fori_loop": ContextKind(
        "in a `fori_loop`",
        "one",
        "input",
        "return lax.fori_loop(0, {count}, lambda _, x: MIX(x, INNER(x)), x)",
        loop_weight=4,
    ),
    "filling_loop": ContextKind(
        "in a `fori_loop` that updates an array row by row",
        "many",
        "inputs",
        "return lax.fori_loop(1, {count}, lambda i, x: x.at[i].set(MIX(x[i], INNER(x[i - 1]))), x)",
        loop_weight=2,
    ),
    "reading_loop": ContextKind(
        "before a `fori_loop` that reads its result",
        "one",
        "result",
        """
out = INNER(x)
flat = out.ravel()
return out - lax.fori_loop(0, {count}, lambda i, state: MIX(state, flat[i % flat.size]), flat[0])
""",
        loop_weight=1,
        repeats_inner=False,
    ),
    "while_loop": ContextKind(
        "in a `while_loop`",
        "one",
        "input",
        """
def goes_on(state):
    return (state[0] < {count}) & (jnp.abs(state[1]).max() < 1000)

def step(state):
    return state[0] + 1, MIX(state[1], INNER(state[1]))

return lax.while_loop(goes_on, step, (0, x))[1]
""",
        loop_weight=4,
        has_gradient=False,
    ),
}
LOOPS = {name: kind.loop_weight for name, kind in CONTEXTS.items() if kind.loop_weight}
