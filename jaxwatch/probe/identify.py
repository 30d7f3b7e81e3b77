"""Prints the versions that this interpreter really imports, after running one small program."""

import json

import jax
import jaxlib.version
import ml_dtypes
import numpy
import scipy

if __name__ == "__main__":
    if float(jax.jit(lambda x: x + 1)(1.0)) != 2.0:
        raise SystemExit("1 + 1 did not give 2")
    modules = {"jax": jax, "jaxlib": jaxlib.version, "numpy": numpy, "scipy": scipy}
    modules["ml_dtypes"] = ml_dtypes
    print(json.dumps({name: module.__version__ for name, module in modules.items()}))
