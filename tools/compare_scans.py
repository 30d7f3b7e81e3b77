"""Print scan_impls beside its peers, with each ratio measured in this one run."""

import argparse
import importlib.util
import random
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback

import scan_impls

Function = Callable[..., Any]
# What is measured, the peer, our figure, the peer's figure, and their unit.
Row = tuple[str, str, float, float, str]

now: Callable[[], float] = time.perf_counter


def clock(function: Function, *args: Any) -> tuple[Any, float]:
    start = now()
    result = jax.block_until_ready(function(*args))
    return result, now() - start


def race(what: str, calls: dict[str, Function], args: Any, rounds: int) -> Iterator[Row]:
    """Median warm times, taken in turn so that a machine's drift hits every entry alike."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    shuffler = random.Random(0)  # In a fixed order, each would always inherit the same heap.
    for _ in range(rounds):
        for name in shuffler.sample(list(calls), len(calls)):
            clock(calls[name], *args)  # The previous entry has emptied the caches.
            seconds[name].append(clock(calls[name], *args)[1])
    yield from versus(what, {name: 1e3 * statistics.median(s) for name, s in seconds.items()}, "ms")


def versus(what: str, figures: dict[str, float], unit: str) -> Iterator[Row]:
    for peer, figure in figures.items():
        if peer != "ours":
            yield what, peer, figures["ours"], figure, unit


def recurrence_step(h: jax.Array, x: Any) -> tuple[jax.Array, jax.Array]:
    h = x[0] * h + x[1]
    return h, h


def recurrence_inputs(*shape: int) -> tuple[jax.Array, jax.Array]:
    rng = np.random.default_rng(0)
    a, b = rng.random(shape, np.float32), rng.standard_normal(shape, np.float32)
    return jnp.asarray(a), jnp.asarray(b)


def lower_returns(scan: Function, steps: int) -> tuple[Any, float]:
    returns = jax.jit(lambda *xs: scan(recurrence_step, 0.0, xs, reverse=True, unroll=steps)[1])
    return clock(returns.lower, *recurrence_inputs(steps))


def lowering() -> Iterator[Row]:
    lower_returns(scan_impls.concat_scan, 2)  # The first lowering also pays for lazy imports.
    for steps in 100_000, 99_991:
        sizes, seconds = {}, {}
        for name, scan in ("ours", scan_impls.unrolled_scan), ("v1", scan_impls.concat_scan):
            lowered, seconds[name] = lower_returns(scan, steps)
            sizes[name] = len(lowered.as_text()) / 1e3
        yield from versus(f"unrolled_scan, {steps:,} steps: lowered text", sizes, "kB")
        yield from versus(f"unrolled_scan, {steps:,} steps: lowering", seconds, "s")


def compiling() -> Iterator[Row]:
    for steps in 200, 199:
        programs, seconds = {}, {}
        for name, scan in ("ours", scan_impls.unrolled_scan), ("lax.scan, unrolled", lax.scan):
            programs[name], seconds[name] = clock(lower_returns(scan, steps)[0].compile)
        sizes = {name: len(program.as_text()) / 1e3 for name, program in programs.items()}
        what = f"unrolled_scan, {steps} steps"
        yield from versus(f"{what}: compiled HLO", sizes, "kB")
        yield from versus(f"{what}: compiling", seconds, "s")
        yield from race(f"{what}: warm call", programs, recurrence_inputs(steps), rounds=200)


def growth() -> Iterator[Row]:
    def per_step(steps: int) -> tuple[float, float]:
        program, seconds = clock(lower_returns(scan_impls.unrolled_scan, steps)[0].compile)
        return len(program.as_text()) / 1e3 / steps, seconds * 1e3 / steps

    base_size, base_time = per_step(200)
    for steps in 997, 2000:
        size, milliseconds = per_step(steps)
        what, peer = f"unrolled_scan, {steps:,} steps", "itself, 200 steps"
        yield f"{what}: compiled HLO a step", peer, size, base_size, "kB"
        yield f"{what}: compiling a step", peer, milliseconds, base_time, "ms"


def scan_of_checkpointed_steps(step: Function, init: Any, xs: Any) -> Any:
    return lax.scan(jax.checkpoint(step, prevent_cse=False), init, xs)


def checkpointing_peers() -> dict[str, Function]:
    scans: dict[str, Function] = {
        "ours": scan_impls.checkpointed_scan,
        "lax.scan": lax.scan,
        "lax.scan of jax.checkpoint(step)": scan_of_checkpointed_steps,
    }
    if importlib.util.find_spec("equinox"):
        equinox = importlib.import_module("equinox.internal")
        scans["Equinox"] = partial(equinox.scan, kind="checkpointed")
    return scans


def rnn_loss(scan: Function, weight: jax.Array, h: jax.Array, xs: jax.Array) -> jax.Array:
    def step(h: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        h = jnp.tanh(h @ weight + x)
        return h, h.sum()

    return scan(step, h, xs)[1].sum()


def gru_loss(scan: Function, weights: Any, h: jax.Array, xs: jax.Array) -> jax.Array:
    from_input, from_state, bias = weights

    def step(h: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        x_reset, x_update, x_new = jnp.split(x @ from_input + bias, 3, axis=1)
        h_reset, h_update, h_new = jnp.split(h @ from_state, 3, axis=1)
        reset, update = jax.nn.sigmoid(x_reset + h_reset), jax.nn.sigmoid(x_update + h_update)
        h = update * h + (1 - update) * jnp.tanh(x_new + reset * h_new)
        return h, jnp.mean(h**2)

    return scan(step, h, xs)[1].sum()


def layers_loss(scan: Function, weights: Any, h: jax.Array) -> jax.Array:
    """Residual blocks, each with its own weights: a normalization and a two-layer perceptron."""

    def step(h: jax.Array, weights: Any) -> tuple[jax.Array, None]:
        up, down = weights
        return h + jax.nn.gelu(jax.nn.standardize(h) @ up) @ down, None

    return jnp.mean(scan(step, h, weights)[0] ** 2)


def ode_loss(scan: Function, rates: jax.Array, field: jax.Array, times: jax.Array) -> jax.Array:
    """Classical Runge-Kutta steps of a driven reaction and diffusion on a periodic grid."""

    def slope(u: jax.Array, t: jax.Array) -> jax.Array:
        around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return rates[0] ** 2 * (around - 4 * u) + rates[1] * (u - u**3) + rates[2] * jnp.sin(t)

    def step(u: jax.Array, t: jax.Array, dt: float = 0.01) -> tuple[jax.Array, None]:
        k1 = slope(u, t)
        k2 = slope(u + dt / 2 * k1, t + dt / 2)
        k3 = slope(u + dt / 2 * k2, t + dt / 2)
        k4 = slope(u + dt * k3, t + dt)
        return u + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

    return jnp.mean(scan(step, field, times)[0] ** 2)


def gradient_problems() -> Iterator[tuple[str, Function, list[Any]]]:
    """Each has a name, a loss, and its arguments, of which the first is differentiated."""
    rng = np.random.default_rng(0)

    def draw(*shapes: tuple[int, ...]) -> list[jax.Array]:
        return [jnp.asarray(rng.standard_normal(shape, np.float32) / 8) for shape in shapes]

    for steps in 4096, 4093:
        yield f"tanh RNN, {steps:,} steps", rnn_loss, draw((64, 64), (32, 64), (steps, 64))
    weights = draw((32, 192), (64, 192), (192,))
    yield "GRU, 1,000 steps", gru_loss, [weights, *draw((16, 64), (1000, 16, 32))]
    yield "48 layers", layers_loss, [draw((48, 64, 256), (48, 256, 64)), *draw((512, 64))]
    yield "ODE, 200 steps", ode_loss, [*draw((3,), (256, 256)), jnp.arange(200) / 100]


def checkpointed() -> Iterator[Row]:
    for name, loss, args in gradient_problems():
        programs: dict[str, Any] = {
            peer: jax.jit(jax.grad(partial(loss, scan))).lower(*args).compile()
            for peer, scan in checkpointing_peers().items()
        }
        sizes = {n: p.memory_analysis().temp_size_in_bytes / 1e6 for n, p in programs.items()}
        what = f"checkpointed_scan, {name}"
        if sizes["ours"]:  # Old releases report every size as 0.
            yield from versus(f"{what}: temp_bytes", sizes, "MB")
        yield from race(f"{what}: warm gradient", programs, args, 3 if "ODE" in name else 41)


def memory() -> Iterator[Row]:
    """All buffers of a gradient when `xs` and `ys` are large, beside those that it must have."""

    def pull_back(scan: Function, weight: jax.Array, xs: jax.Array, cotangent: jax.Array) -> Any:
        def outputs(weight: jax.Array, xs: jax.Array) -> jax.Array:
            return scan(lambda h, x: (jnp.tanh(h @ weight + x),) * 2, jnp.zeros((32, 64)), xs)[1]

        ys, pullback = jax.vjp(outputs, weight, xs)
        return ys, pullback(cotangent)

    for steps in 4096, 4093:
        weight, xs = (jax.ShapeDtypeStruct(s, np.float32) for s in [(64, 64), (steps, 32, 64)])
        sizes = {"xs, ys and their gradients": 4 * xs.size * 4 / 1e6}
        for name, scan in checkpointing_peers().items():
            program = jax.jit(partial(pull_back, scan)).lower(weight, xs, xs).compile()
            used: Any = program.memory_analysis()
            parts = used.argument_size_in_bytes, used.output_size_in_bytes, used.temp_size_in_bytes
            sizes[name] = sum(parts) / 1e6
        if sizes["ours"]:
            yield from versus(f"checkpointed_scan, {steps:,} large steps: all buffers", sizes, "MB")


def eager() -> Iterator[Row]:
    args = recurrence_step, 0.0, recurrence_inputs(100)
    for scan in scan_impls.unrolled_scan, scan_impls.checkpointed_scan:
        calls: dict[str, Function] = {"ours": scan, "lax.scan": lax.scan}
        yield from race(f"{scan.__name__}, 100 steps: repeated eager call", calls, args, 201)


def compose(first: Any, second: Any) -> tuple[jax.Array, jax.Array]:
    return second[0] * first[0], second[0] * first[1] + second[1]


RECURRENCES: dict[str, Function] = {
    "ours": lambda a, b: scan_impls.linear_scan(a, b, 0.0),
    "lax.scan": lambda a, b: lax.scan(recurrence_step, jnp.zeros_like(b[0]), (a, b))[1],
    "associative_scan": lambda a, b: lax.associative_scan(compose, (a, b))[1],
    "one elementwise pass": lambda a, b: a * b,
}


def linear() -> Iterator[Row]:
    for shape in (100_000,), (1_000_000,), (4096, 256):
        calls: dict[str, Function] = {name: jax.jit(f) for name, f in RECURRENCES.items()}
        yield from race(f"linear_scan, {shape}: warm call", calls, recurrence_inputs(*shape), 151)


def wide() -> Iterator[Row]:
    def loss(solve: Function, a: jax.Array, b: jax.Array) -> jax.Array:
        states = solve(a, b)
        return (states * states.conj()).real.sum()

    a, b = recurrence_inputs(4096, 256)
    inputs = {
        "(2048, 16, 64)": recurrence_inputs(2048, 16, 64),
        "(4096, 256) complex": (a * jnp.exp(1j * b), b + 1j * b[::-1]),
    }
    for shape, args in inputs.items():
        calls: dict[str, Function] = {name: jax.jit(f) for name, f in RECURRENCES.items()}
        yield from race(f"linear_scan, {shape}: warm call", calls, args, 151)
        calls = {n: jax.jit(jax.grad(partial(loss, f), (0, 1))) for n, f in RECURRENCES.items()}
        yield from race(f"linear_scan, {shape}: warm gradient", calls, args, 31)


def stream() -> Iterator[Row]:
    item = np.ones((3, 4), np.float32)

    def double(carry: None, x: jax.Array) -> tuple[None, jax.Array]:
        return carry, 2 * x

    def streamed(steps: int) -> None:
        scan_impls.stream_scan(double, None, (item for _ in range(steps)), lambda ys: None)

    def called_back(carry: None, _: None) -> tuple[None, jax.Array]:
        shape = jax.ShapeDtypeStruct(item.shape, item.dtype)
        return double(carry, io_callback(lambda: item, shape, ordered=True))

    calls: dict[str, Function] = {
        "ours": partial(streamed, 10_000),
        "one io_callback a step": jax.jit(lambda: lax.scan(called_back, None, None, 10_000)),
    }
    yield from race("stream_scan, 10,000 steps: warm call", calls, (), rounds=5)

    def peak(steps: int) -> float:
        streamed(steps)  # Compile first.
        tracemalloc.start()
        streamed(steps)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size / 1e3

    what = "stream_scan, 1,000,000 steps: peak Python and NumPy memory"
    yield what, "itself, 100,000 steps", peak(1_000_000), peak(100_000), "kB"


SECTIONS = {
    f.__name__: f
    for f in (lowering, compiling, growth, checkpointed, memory, eager, linear, wide, stream)
}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument(
        "--cpu-time", action="store_true", help="on a busy machine; pin the run to one core"
    )
    options = parser.parse_args()
    names = options.sections or list(SECTIONS)
    if options.cpu_time:
        global now
        now = time.process_time
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"no section named {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    # A cache on disk would turn compile times into load times.
    jax.config.update("jax_compilation_cache_dir", None)
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}\n")
    print("| Measure | Ours | Peer | Peer's | Peer's ÷ ours |\n|---|--:|---|--:|--:|")
    for name in names:
        for what, peer, ours, theirs, unit in SECTIONS[name]():
            cells = what, f"{figure(ours)} {unit}", peer, f"{figure(theirs)} {unit}"
            print(f"| {' | '.join(cells)} | {figure(theirs / ours)} |", flush=True)


if __name__ == "__main__":
    main()
