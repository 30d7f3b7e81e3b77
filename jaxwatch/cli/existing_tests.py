"""Finds the tests and benchmarks that a library has already, for `jaxwatch init --library`."""

import ast
import shlex
from pathlib import Path, PurePosixPath

from jaxwatch.builds.git import Git
from jaxwatch.probe.members import Pytest
from jaxwatch.workloads.fingerprint import bare_tree
from jaxwatch.workloads.members import kind_of

_NOT_MEASURED = ("cases", "doc", "docs", "examples")
_BENCHMARK_NAMES = ("benchmark", "codspeed_benchmark")


def entries_for(root: Path) -> list[str]:
    """Return the entries for "tests" in the configuration: benchmarks first, and then tests."""
    names = Git(root).text("ls-files", "-z", "--", "*.py").split("\0")
    benchmarks, tests = [], []
    for file in (PurePosixPath(name) for name in names if name):
        if file.parts[0] in _NOT_MEASURED or not (kind := kind_of(root / file)):
            continue
        is_collected = file.match("test_*.py") or file.match("*_test.py")
        if kind is not Pytest or not is_collected:
            benchmarks += [file] * (kind is not Pytest or _has_benchmarks(root / file))
        elif "bench" in str(file.parent) and _has_benchmarks(root / file):
            benchmarks.append(file.parent)  # A project may collect those only when they are named.
        else:
            named = (each for each in reversed(file.parents) if each.name in ("test", "tests"))
            tests.append(next(named, PurePosixPath(file.parts[0])))
    outermost = [path for path in tests if not set(path.parents).intersection(tests)]
    return [shlex.quote(str(path)) for path in dict.fromkeys([*benchmarks, *outermost])]


def _has_benchmarks(file: Path) -> bool:
    """Whether it uses the fixture or the mark."""
    return any(
        (isinstance(node, ast.arg) and node.arg in _BENCHMARK_NAMES)
        or (isinstance(node, ast.Attribute) and node.attr in _BENCHMARK_NAMES)
        for node in ast.walk(bare_tree(file))
    )
