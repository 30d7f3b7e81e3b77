"""Benchmark versions that follow the workload, the scans and the method, and nothing else.

asv's own version hashes only the benchmark method's text. An edited scan would continue the old
series and be blamed on JAX, while an edited comment would drop the history.
"""

import ast
import copy
import functools
from pathlib import Path
from typing import Any

from jaxwatch.asv_plugin.fingerprint import Sources, script_shapes, shape_of
from jaxwatch.files import short_digest

# They only carry requests and answers.
_PLUMBING = [
    f"jaxwatch.probe.{name}" for name in ["client", "digest", "identify", "process", "reference"]
]
# A cold timing depends on how its fork is prepared, which no task mentions.
_COLD_START = [("jaxwatch.probe.linux", name) for name in ("resident_ranges", "take_own_copy")]
# Parameters are matched one by one, so more sizes continue the series. More scans do not.
_NOT_MEASURED = ("params", "param_names", "timeout", "case_file")
_BENCHMARK_PREFIXES = ("time_", "timeraw_", "track_", "mem_", "peakmem_")
_text_of = functools.cache(ast.unparse)


def set_versions(benchmarks: list[dict[str, Any]], suite: Path, code: Path) -> None:
    """`code` is the folder that holds scan_impls and the probe."""
    packages = {suite.name: suite, "scan_impls": code / "scan_impls", "jaxwatch": code / "jaxwatch"}
    sources = Sources(packages, ignored=_PLUMBING)
    for benchmark in benchmarks:
        *path, method = benchmark["name"].split(".")
        # It is a method of a class, or a function with its module's setup.
        roots = [(".".join([suite.name, *path[:-1]]), path[-1])] if path else []
        roots += [(".".join([suite.name, *path]), name) for name in (method, "setup")]
        if task := benchmark.get("task"):
            roots.append(("jaxwatch.probe.tasks", task))
            roots += _COLD_START if task.startswith("first_") else []
        if case_file := benchmark.get("case_file"):
            roots += [("jaxwatch.probe.case_file", name) for name in ("load", "build")]
        # A scan is selected by its name, in the parameters or in the workload's own text.
        workload = sources.reached(roots, functools.partial(_trim, method=method, scans=""))
        scans = " ".join(
            _text_of(definition)
            for (module, _), definitions in workload.items()
            if module.startswith(suite.name)
            for definition in definitions
        )
        scans += " ".join(value for values in benchmark["params"] for value in values)
        used = sources.reached(roots, functools.partial(_trim, method=method, scans=scans))
        if not used:  # Named by hand, so asv's own version has to do.
            continue
        shapes = [(name, " ".join(map(shape_of, each))) for (_, name), each in used.items()]
        shapes += script_shapes(suite / case_file) if case_file else []
        benchmark["version"] = short_digest(sorted(shapes))
        benchmark.pop("version_alts", None)
        if task:  # The site shows it, and the method's own text says nothing about the workload.
            own = [each for (module, _), each in used.items() if module == roots[0][0]]
            texts = [_text_of(definition) for each in reversed(own) for definition in each]
            texts += [(suite / case_file).read_text("utf-8-sig", "replace")] if case_file else []
            benchmark["code"] = "\n\n".join(texts)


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
    return name == method or not (name in _NOT_MEASURED or name.startswith(_BENCHMARK_PREFIXES))


def _name_of(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0])
    return statement.name if isinstance(statement, ast.FunctionDef) else ""
