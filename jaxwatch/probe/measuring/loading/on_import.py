"""Acts as soon as a script has imported a module, which it must do itself, after its own set-up."""

import importlib.abc
import importlib.util
import random
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any


class WhenImported(importlib.abc.MetaPathFinder):
    """Calls back with the seconds that the import of one module took."""

    def __init__(self, name: str, then: Callable[[float], None]) -> None:
        self._name, self._then, self._is_searching = name, then, False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        spec: Any = importlib.util.find_spec(name)
        self._is_searching = False
        execute = spec.loader.exec_module

        def timed(module: ModuleType) -> None:
            start = time.perf_counter()
            execute(module)
            self._then(time.perf_counter() - start)

        spec.loader.exec_module = timed
        return spec


def seed_what_has_no_seed() -> None:
    """Give Python's and NumPy's generators the same numbers in every run, unless a script seeds."""

    def seed_numpy(_: float) -> None:
        sys.modules["numpy.random"].seed(0)
        vars(sys.modules["numpy.random.bit_generator"])["randbits"] = random.Random(0).getrandbits

    random.seed(0)
    WhenImported("numpy.random", seed_numpy)
