"""Report the size of a fully unrolled scan that computes discounted returns."""

import argparse
import os
import sys
import time
from collections.abc import Sequence

import jax
import numpy as np

from scan_impls import IMPLEMENTATIONS

# The scans index their inputs with 32-bit integers.
MAX_STEPS = 2**31 - 1
SWITCHES = {
    "--show_lowered": "print the lowered text",
    "--show_output": "run the program and print the returns",
    "--compile": "also compile, which can take minutes beyond a few hundred steps",
}


def _step_count(text: str) -> int:
    if not text.isdecimal() or int(text) > MAX_STEPS:
        raise argparse.ArgumentTypeError(
            f"expected a whole number from 0 to {MAX_STEPS}, got {text!r}"
        )
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m scan_impls", description=__doc__)
    parser.add_argument(
        "--steps", type=_step_count, default=100, help="the scan's length (default: %(default)s)"
    )
    parser.add_argument(
        "--scan", choices=IMPLEMENTATIONS, default="lax", help="which scan (default: %(default)s)"
    )
    for flag, purpose in SWITCHES.items():
        parser.add_argument(flag, nargs="?", choices=["0", "1"], const="1", help=purpose)
    return parser


def _report(name: str, steps: int, show_lowered: bool, show_output: bool, compile: bool) -> None:
    def step(later: jax.Array, x: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        reward, discount = x
        value = reward + discount * later
        return value, value

    def returns(rewards: jax.Array, discounts: jax.Array) -> jax.Array:
        scan = IMPLEMENTATIONS[name]
        # Old releases read `unroll=True` as 1.
        return scan(step, 0.0, (rewards, discounts), reverse=True, unroll=max(steps, 1))[1]

    rng = np.random.default_rng(0)
    inputs = rng.standard_normal(steps, np.float32), rng.random(steps, np.float32)
    print(f"scan: {name}, steps: {steps}, jax: {jax.__version__}", flush=True)

    start = time.perf_counter()
    lowered = jax.jit(returns).lower(*inputs)
    seconds = time.perf_counter() - start
    text = lowered.as_text()
    if show_lowered:
        print(text)
    print(f"lowered text: {len(text):,} characters in {seconds:.2f} s", flush=True)
    if not (compile or show_output):
        return

    start = time.perf_counter()
    compiled = lowered.compile()
    seconds = time.perf_counter() - start
    if compile:
        print(f"compiled HLO: {len(compiled.as_text() or ''):,} characters in {seconds:.2f} s")
    if show_output:
        print(f"output: {compiled(*inputs)}")


def main(argv: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(argv)
    try:
        _report(
            options.scan,
            options.steps,
            show_lowered=options.show_lowered == "1",
            show_output=options.show_output == "1",
            compile=options.compile == "1",
        )
        sys.stdout.flush()
    except MemoryError:
        sys.exit(f"error: {options.steps} steps do not fit in memory; pass a smaller --steps")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python's last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
