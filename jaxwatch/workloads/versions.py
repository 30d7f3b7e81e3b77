"""Benchmark versions that follow the workload, its library and the method, and nothing else.

asv's own version hashes only the benchmark method's text. An edited scan would continue the old
series and be blamed on JAX, while an edited comment would drop the history.
"""

import ast
import copy
import functools
import importlib.util
import itertools
from pathlib import Path
from typing import Any

from jaxwatch.files import short_digest
from jaxwatch.probe.case_text import ASV_PREFIXES
from jaxwatch.workloads import methods
from jaxwatch.workloads.fingerprint import Name, Sources, script_shapes, shape_of

Definition = dict[str, Any]  # A benchmark, as in asv's benchmarks.json.

# Parameters are matched one by one, so more sizes continue the series. More scans do not.
_NOT_MEASURED = ("params", "param_names", "timeout", "case_file")
_text_of = functools.cache(ast.unparse)


class Versions:
    """Gives the benchmarks of one suite their versions. `code` is the folder of its libraries."""

    def __init__(self, suite: Path, code: Path) -> None:
        self._suite, self._script_shapes = suite, functools.cache(script_shapes)
        libraries = {path.name: path for path in code.iterdir() if path.name != "jaxwatch"}
        self._sources = Sources({**libraries, suite.name: suite})

    def assign(self, benchmark: Definition) -> dict[str, str]:
        """Sets the version, and returns a digest of each thing that went into it."""
        *path, _ = benchmark["name"].split(".")
        task, case_file = benchmark.get("task"), benchmark.get("case_file")
        reached = self._reached(benchmark)
        parts: dict[str, list[tuple[str, str]]] = {}
        for (module, name), definitions in reached.items():
            if definitions:
                parts.setdefault(module, []).append((name, " ".join(map(shape_of, definitions))))
        if case_file:
            parts[case_file.removeprefix("../")] = self._script_shapes(self._suite / case_file)
        outside = [name for name, definitions in reached.items() if not definitions]
        if method := methods.contribution(outside, task, bool(case_file)):
            parts["the method"] = method
        if not parts:  # Named by hand, so asv's own version has to do.
            return {}
        benchmark["version"] = short_digest(sorted(itertools.chain(*parts.values())))
        benchmark.pop("version_alts", None)
        if task:  # The site shows it, and the method's own text says nothing about the workload.
            own = ".".join([self._suite.name, *path[:-1]])
            used = [each for name, group in reached.items() if name[0] == own for each in group]
            if case_file:
                benchmark["code"] = (self._suite / case_file).read_text("utf-8-sig", "replace")
            elif used:
                folder = self._suite.joinpath(*path[:-1])
                file = folder / "__init__.py" if folder.is_dir() else folder.with_suffix(".py")
                benchmark["code"] = _as_written(
                    file.read_bytes(), frozenset(s.lineno for s in used)
                )
        return {name: _digest_of(tuple(part)) for name, part in parts.items()}

    def _reached(self, benchmark: Definition) -> dict[Name, list[ast.stmt]]:
        suite, (*path, method) = self._suite.name, benchmark["name"].split(".")
        # It is a method of a class, or a function with its module's setup.
        roots = [(".".join([suite, *path[:-1]]), path[-1])] if path else []
        roots += [(".".join([suite, *path]), name) for name in (method, "setup")]
        # A scan is selected by its name, in the parameters or in the workload's own text.
        workload = self._sources.reached(roots, functools.partial(_trim, method=method, scans=""))
        scans = " ".join(
            _text_of(definition)
            for (module, _), definitions in workload.items()
            if module.startswith(suite)
            for definition in definitions
        )
        scans += " ".join(value for values in benchmark["params"] for value in values)
        return self._sources.reached(roots, functools.partial(_trim, method=method, scans=scans))


@functools.cache  # Hundreds of benchmarks share their parts.
def _digest_of(part: tuple[tuple[str, str], ...]) -> str:
    return short_digest(sorted(part))[:8]


@functools.cache
def _as_written(module: bytes, first_lines: frozenset[int]) -> str:
    """A module's docstring and the statements that begin on these lines, with their comments."""
    tree, lines = ast.parse(module), importlib.util.decode_source(module).split("\n")
    texts = []
    for number, statement in enumerate(tree.body):
        if statement.lineno in first_lines or (not number and ast.get_docstring(tree)):
            first = min(
                part.lineno for part in [statement, *getattr(statement, "decorator_list", ())]
            )
            texts.append("\n".join(lines[first - 1 : statement.end_lineno]))
    return "\n\n".join(texts)


def _trim(definition: ast.stmt, method: str, scans: str) -> ast.stmt:
    """Drop a class's other benchmarks, and the scans that this benchmark does not select."""
    if isinstance(definition, ast.ClassDef):
        kept = tuple(part for part in definition.body if _is_relevant(_name_of(part), method))
        return _class_with(definition, kept)
    if (
        isinstance(definition, ast.Assign)
        and _name_of(definition) == "IMPLEMENTATIONS"
        and isinstance(table := definition.value, ast.Dict)
    ):
        chosen = [i for i, key in enumerate(table.keys) if not key or ast.unparse(key) in scans]
        smaller = ast.Dict([table.keys[i] for i in chosen], [table.values[i] for i in chosen])
        return ast.copy_location(ast.Assign(definition.targets, smaller), definition)
    return definition


@functools.cache  # The same object each time, so that it is analysed once.
def _class_with(definition: ast.ClassDef, body: tuple[ast.stmt, ...]) -> ast.ClassDef:
    trimmed = copy.copy(definition)
    trimmed.body = list(body)
    return trimmed


def _is_relevant(name: str, method: str) -> bool:
    return name == method or not (name in _NOT_MEASURED or name.startswith(ASV_PREFIXES))


def _name_of(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0])
    return statement.name if isinstance(statement, ast.FunctionDef) else ""
