"""What a notebook's cells call in place of IPython, which the build under test need not have."""

import ast
import os
import re
import statistics
import sys
import timeit
from collections import Counter
from types import FrameType, SimpleNamespace
from typing import Any

from jaxwatch.probe.case_text import as_f_string, without_options
from jaxwatch.probe.measuring.instruments.loops import Loops

_REPEATS, _BATCH_SECONDS = 3, 0.03
_LONGEST_NAME = 60


class Shell:
    """workloads/notebooks.py has left only these three magics in the cells."""

    def __init__(self, loops: Loops) -> None:
        self._loops = loops
        self._names: Counter[str] = Counter()

    def run_line_magic(self, name: str, line: str) -> Any:
        caller = sys._getframe(1)
        if name == "timeit":
            return self._timeit(*without_options(line), "pass", caller)
        if name == "env":
            return _env(_expanded(line, caller))
        return _run(line, caller)

    def run_cell_magic(self, name: str, line: str, body: str) -> Any:
        options, setup = without_options(line)
        return self._timeit(options, body, setup or "pass", sys._getframe(1))

    def _timeit(self, options: dict[str, str], code: str, setup: str, caller: FrameType) -> Any:
        """Shorter than IPython's 2 to 20 s, because every pair of runs repeats it."""
        timer = timeit.Timer(code, setup, globals={**caller.f_globals, **caller.f_locals})
        name, number = self._name(code), int(options.get("-n", 0))
        if is_open_ended := not number:
            number = 1
            self._loops.run(timer, 1, name, is_open_ended=False)  # It may compile.
            while self._loops.run(timer, number, name, is_open_ended) < _BATCH_SECONDS:
                number *= 3
        repeat = int(options.get("-r", _REPEATS))
        runs = [self._loops.run(timer, number, name, is_open_ended) for _ in range(repeat)]
        times = [seconds / number for seconds in runs]
        return SimpleNamespace(
            loops=number,
            repeat=repeat,
            all_runs=runs,
            timings=times,
            best=min(times),
            worst=max(times),
            average=statistics.mean(times),
            stdev=statistics.pstdev(times),
        )

    def _name(self, code: str) -> str:
        """Its code, and a number where another cell, or another pass of a loop, has timed that."""
        words = f"%timeit {' '.join(code.split())[:_LONGEST_NAME]}"
        self._names[words] += 1
        return words + f" #{self._names[words]}" * (self._names[words] > 1)


def _expanded(line: str, caller: FrameType) -> str:
    """Fill in `$name` and `{expression}`. As in IPython, a line that fails stays as it is."""
    try:
        return str(eval(as_f_string(line), {**caller.f_globals, **caller.f_locals}))
    except Exception:
        return line


def _env(line: str) -> str | None:
    name, *value = re.split(r"\s*=\s*|\s+", line.strip(), maxsplit=1)
    if value:
        os.environ[name] = value[0]
    return os.environ.get(name)


def _run(code: str, caller: FrameType) -> Any:
    """`%time`, which gives an expression's value."""
    *statements, last = ast.parse(code.strip()).body or [ast.Pass()]
    scopes = caller.f_globals, caller.f_locals
    if not isinstance(last, ast.Expr):
        return exec(code.strip(), *scopes)
    exec(ast.unparse(ast.Module(statements, [])), *scopes)
    return eval(ast.unparse(last.value), *scopes)
