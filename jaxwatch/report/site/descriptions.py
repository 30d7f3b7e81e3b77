"""What a benchmark or a scan does, from the docstrings in its code. Nothing is imported."""

import ast
from pathlib import Path
from typing import Any

from jaxwatch.investigate.hunting.reproducers import program_in

Json = dict[str, Any]


def described(benchmark: str, code: str) -> Json:
    """By the docstring of its method, else of its class or a base, else of its file."""
    tree, own_names = _parsed(code), benchmark.split(".")[-2:]
    named = [each for each in tree.body if isinstance(each, ast.ClassDef | ast.FunctionDef)]
    own = [each for name in reversed(own_names) for each in named if each.name == name]
    classes = {each.name: each for each in named if isinstance(each, ast.ClassDef)}
    for each in own:  # The list grows, so the bases of a base come too.
        bases = map(ast.unparse, each.bases) if isinstance(each, ast.ClassDef) else ()
        own += [classes.pop(base) for base in bases if base in classes]
    text = next(filter(None, map(ast.get_docstring, own)), None) or ast.get_docstring(tree) or ""
    summary, *details = _paragraphs(text)
    if benchmark.startswith("found.") and (program := program_in(summary)):
        summary, details = program[0].upper() + program[1:], [summary, *details]
    return {"summary": summary.removesuffix("."), "details": details, "code": code}


def scans_in(package: Path) -> list[Json]:
    """Each public scan: its name in a benchmark's parameters, what to import, and what it is."""
    tree = _parsed_file(package / "__init__.py")
    origins = {
        alias.asname or alias.name: (each.module or "", alias.name)
        for each in tree.body
        if isinstance(each, ast.ImportFrom)
        for alias in each.names
    }
    keys = {
        ast.unparse(value): str(key.value)
        for table in ast.walk(tree)
        if isinstance(table, ast.Dict)
        for key, value in zip(table.keys, table.values, strict=True)
        if isinstance(key, ast.Constant)
    }
    scans = []
    for name in dict.fromkeys([*keys, *(name for name in origins if not name.startswith("_"))]):
        module, function = origins.get(name, ("", ""))
        if module.startswith("jax"):
            line, text = f"from {module} import {function}", "JAX's own `lax.scan`."
        else:
            body = _parsed_file(package / f"{module.rpartition('.')[2]}.py").body
            found = (e for e in body if isinstance(e, ast.FunctionDef) and e.name == function)
            line = f"from {package.name} import {name}"
            text = next(map(ast.get_docstring, found), None) or ""
        summary, *details = _paragraphs(text)
        words = {"summary": summary, "details": details}
        scans.append({"name": keys.get(name, name), "import": line, **words})
    return scans


def _paragraphs(text: str) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


def _parsed_file(path: Path) -> ast.Module:
    return _parsed(path.read_bytes() if path.is_file() else "")


def _parsed(code: str | bytes) -> ast.Module:
    """Empty where it is faulty: a run says where, and the site can do without the words."""
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError):
        return ast.Module([], [])
