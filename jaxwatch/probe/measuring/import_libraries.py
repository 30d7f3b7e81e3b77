"""Imports the named distributions, and prints the versions of everything in their folder."""

import importlib
import importlib.metadata
import json
import re
import sys


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def main(folder: str, *names: str) -> None:
    installed = {one.name: one.version for one in importlib.metadata.distributions(path=[folder])}
    for module in importlib.metadata.packages_distributions():
        if _canonical(module) in map(_canonical, names):
            importlib.import_module(module)
    print(json.dumps({name: installed[name] for name in sorted(installed) if name != "jax"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
