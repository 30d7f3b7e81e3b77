"""What this interpreter really imports. As a script, it runs one small program and prints that."""

import json
import os
from pathlib import Path

import jax
import jaxlib.version

from jaxwatch.probe.process import NO_DEVICE_STATUS, backend


class NoDevice(Exception):
    pass


def confirm_imports() -> None:
    """So that no value is ever stored under another revision's name."""
    found = [str(Path(jax.__file__).parents[1]), jaxlib.version.__version__]
    wanted = json.loads(os.environ.get("JAXWATCH_EXPECTS") or "null")
    if wanted and found != wanted:
        raise RuntimeError(
            "it imported jax from {} on jaxlib {}, in place of {} on {}".format(*found, *wanted)
        )


def confirm_device() -> None:
    """Starts the back end. Where JAX sees no GPU, it goes on with the CPU and says little."""
    try:
        found = jax.default_backend()
    except RuntimeError as error:
        if backend() == "cpu":
            raise
        raise NoDevice(str(error).partition("\n")[0]) from error
    if found != {"cuda": "gpu"}.get(backend(), backend()):
        raise NoDevice(f"JAX would run on the {found}, not on {backend()}")


def main() -> None:
    import ml_dtypes
    import numpy
    import scipy

    confirm_imports()
    try:
        confirm_device()
    except NoDevice as error:
        print(error)
        raise SystemExit(NO_DEVICE_STATUS) from None
    if float(jax.jit(lambda x: x + 1)(1.0)) != 2.0:
        raise SystemExit("1 + 1 did not give 2")
    modules = {"jax": jax, "jaxlib": jaxlib.version, "numpy": numpy, "scipy": scipy}
    modules["ml_dtypes"] = ml_dtypes
    print(json.dumps({name: module.__version__ for name, module in modules.items()}))


if __name__ == "__main__":
    main()
