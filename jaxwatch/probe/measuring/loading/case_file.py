"""Turns a user's plain Python file into a case."""

import ast
import functools
import inspect
import numbers
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxwatch.probe.case import Case
from jaxwatch.probe.case_text import EXAMPLE, BadCase, assignment_of, parse, place, sizes_in
from jaxwatch.probe.measuring.loading.program import ARRAY, is_jitted


def builder(path: Path, size: Sequence[int]) -> Callable[[], Case]:
    """Run the file, and return what makes its function and inputs."""
    return functools.partial(build, load(path), *size)


def load(path: Path) -> ModuleType:
    """Run it as Python runs a script in the script's own folder, but not as `__main__`."""
    sizes_in(path)  # Raises for faulty ones, which asv's discovery passed over.
    code = compile(parse(path), str(path), "exec")
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    module = sys.modules["jaxwatch_case"] = ModuleType("jaxwatch_case")
    module.__file__ = str(path)
    exec(code, vars(module))
    return module


def build(module: ModuleType, *size: int) -> Case:
    fn, args = _call_build(module, size)
    expected = _expected(module, args)
    jit, donate = bool(getattr(module, "JIT", True)), _donated(module, len(args))
    if jit and not is_jitted(fn):
        fn, args = _with_untraceable_leaves_fixed(fn, args)
    if hasattr(jax, "clear_caches"):
        jax.clear_caches()  # The file may have called the function already.
    return Case(fn, args, expected, jit, donate, tolerance=_tolerance(module))


def _call_build(module: ModuleType, size: tuple[int, ...]) -> tuple[Any, tuple[Any, ...]]:
    path, function = Path(str(module.__file__)), getattr(module, "build", None)
    if not callable(function):
        raise BadCase(f"{path.name} has no function named build. Add one: {EXAMPLE}")
    definition = next(
        (n for n in parse(path).body if isinstance(n, ast.FunctionDef) and n.name == "build"), None
    )
    try:
        inspect.signature(function).bind(*size)
    except TypeError:
        where = place(path, definition.lineno) if definition else path.name
        fix = "take one argument, the size" if size else "take no argument, unless there are SIZES"
        raise BadCase(f"{where}: build must {fix}.") from None
    built = function(*size)
    if not (isinstance(built, tuple | list) and len(built) == 2 and callable(built[0])):
        problem = f"a function and its arguments, not {_describe(built)}: {EXAMPLE}"
    elif not isinstance(built[1], tuple | list):
        problem = f"the arguments as a tuple, not {_describe(built[1])}. For one, write (x,)"
    else:
        return built[0], tuple(built[1])
    last = definition.body[-1] if definition else None
    raise BadCase(f"{place(path, last.lineno) if last else path.name}: build must return {problem}")


def _expected(module: ModuleType, args: tuple[Any, ...]) -> Callable[[], Any] | None:
    if not callable(function := getattr(module, "EXPECTED_RESULT", None)):
        return None
    # Copied now, because a call may donate them.
    copies = jax.tree_util.tree_map(
        lambda leaf: np.array(leaf) if isinstance(leaf, ARRAY | np.ndarray) else leaf, args
    )
    return lambda: function(*copies)


def _donated(module: ModuleType, count: int) -> tuple[int, ...]:
    given = getattr(module, "DONATE", None)
    donate = () if given is None else given if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(index, int) and 0 <= index < count for index in donate):
        where = _place_of("DONATE", module)
        raise BadCase(f"{where}: DONATE must list positions of arguments, from 0 to {count - 1}.")
    return tuple(donate)


def _tolerance(module: ModuleType) -> float | None:
    given = getattr(module, "RESULT_TOLERANCE", None)
    if not (given is None or (isinstance(given, int | float) and given >= 0)):
        where = _place_of("RESULT_TOLERANCE", module)
        raise BadCase(f"{where}: RESULT_TOLERANCE must be a share, such as 0.01, or math.inf.")
    return given


def _place_of(name: str, module: ModuleType) -> str:
    path = Path(str(module.__file__))
    statement = assignment_of(name, parse(path))
    return place(path, statement.lineno) if statement else path.name


def _describe(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(type(item).__name__ for item in value)})"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _with_untraceable_leaves_fixed(
    fn: Callable[..., Any], args: tuple[Any, ...]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """jit refuses strings and functions, such as the activation inside an Equinox model."""
    if all(map(_is_traceable, jax.tree_util.tree_leaves(args))):
        return fn, args
    flattened = [jax.tree_util.tree_flatten(arg) for arg in args]

    def rebuilt(traced: list[Any], leaves: list[Any], tree: Any) -> Any:
        return tree.unflatten([b if a is None else a for a, b in zip(traced, leaves, strict=True)])

    def call(*traced: list[Any]) -> Any:
        return fn(*(rebuilt(one, *flat) for one, flat in zip(traced, flattened, strict=True)))

    return call, tuple(
        [leaf if _is_traceable(leaf) else None for leaf in leaves] for leaves, _ in flattened
    )


def _is_traceable(leaf: Any) -> bool:
    return isinstance(leaf, ARRAY | np.ndarray | np.generic | numbers.Number)
