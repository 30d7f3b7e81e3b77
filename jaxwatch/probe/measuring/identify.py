"""What this interpreter really imports. As a script, it runs one small program and prints that."""

import contextlib
import importlib
import json
import os
from pathlib import Path

import jax
import jaxlib.version

from jaxwatch.probe.variables import EXPECTED_JAX, NO_DEVICE_STATUS, asked_backend


class NoDevice(Exception):
    pass


def confirm_imports() -> None:
    """So that no value is ever stored under another revision's name."""
    found = [str(Path(jax.__file__).parents[1]), jaxlib.version.__version__]
    wanted = json.loads(os.environ.get(EXPECTED_JAX) or "null")
    if wanted and found != wanted:
        raise RuntimeError(
            "it imported jax from {} on jaxlib {}, in place of {} on {}".format(*found, *wanted)
        )


def confirm_device() -> None:
    """Starts the back end. Where JAX sees no GPU, it goes on with the CPU and says little."""
    backend = asked_backend()
    try:
        found = jax.default_backend()
    except RuntimeError as error:
        if backend == "cpu":
            raise
        raise NoDevice(str(error).partition("\n")[0]) from error
    if found != {"cuda": "gpu"}.get(backend, backend):
        raise NoDevice(f"JAX would run on the {found}, not on {backend}")


def main() -> None:
    confirm_imports()
    try:
        confirm_device()
    except NoDevice as error:
        print(error)
        raise SystemExit(NO_DEVICE_STATUS) from None
    if float(jax.jit(lambda x: x + 1)(1.0)) != 2.0:
        raise SystemExit("1 + 1 did not give 2")
    versions = {"jax": jax.__version__, "jaxlib": jaxlib.version.__version__}
    for name in ("numpy", "scipy", "ml_dtypes"):
        with contextlib.suppress(ModuleNotFoundError):  # An old JAX does not need them all.
            versions[name] = importlib.import_module(name).__version__
    print(json.dumps(versions))


if __name__ == "__main__":
    main()
