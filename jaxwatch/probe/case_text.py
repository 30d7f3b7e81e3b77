"""What a case file's text says, without running it."""

import ast
import getopt
import json
import linecache
import operator
import re
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MAX_BYTES = 5_000_000
_LIST_METHODS = ("append", "extend", "insert", "remove", "pop", "clear", "add", "update")
_TIMEIT_OPTIONS = re.compile(r"(?:\s*-(?:[nrp]\s*\d+|[qoct]+)(?=\s|$))*")
ASV_PREFIXES = ("time_", "timeraw_", "track_", "mem_", "peakmem_")
EXAMPLE = "def build(): return fn, (x, y)"
# Well-known modules whose distribution has another name.
DISTRIBUTIONS = {
    "absl": "absl-py",
    "cv2": "opencv-python",
    "haiku": "dm-haiku",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "tree": "dm-tree",
    "yaml": "pyyaml",
}


class BadCase(Exception):
    """The file is at fault on every revision. The message names its line and the fix."""


def parse(path: Path) -> ast.Module:
    if path.stat().st_size > MAX_BYTES:
        raise BadCase(f"{path.name} is over {MAX_BYTES:,} bytes. Keep data in a file beside it.")
    source = path.read_bytes()
    if b"\0" in source:
        raise BadCase(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
    try:
        return ast.parse(source, str(path))
    except SyntaxError as error:
        raise BadCase(f"{place(path, error.lineno or 1)}: SyntaxError: {error.msg}") from None


def module_of(file: Path) -> tuple[Path, str]:
    """Return the folder from which a file is imported, and its name there."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    return root, ".".join(file.relative_to(root).with_suffix("").parts)


def may_define_build(tree: ast.Module) -> bool:
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return any("build" in _names_bound_by(statement) for statement in statements)


def is_case_file(tree: ast.Module) -> bool:
    """Whether it has a `build` at its top. A script may well have one in a class or a function."""
    waiting: list[ast.AST] = [s for s in tree.body if not runs_only_as_main(s)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            waiting += ast.iter_child_nodes(node)
        elif isinstance(node, ast.stmt) and "build" in _names_bound_by(node):
            return True
    return False


def runs_only_as_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in names_in(statement.test)


def assignment_of(name: str, tree: ast.Module) -> ast.Assign | ast.AnnAssign | None:
    for statement in reversed(tree.body):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if ast.unparse(target) == name:
                return statement
    return None


def sizes_in(path: Path) -> list[int]:
    """A file's SIZES, sorted. It runs only what they need, because JAX may be another here."""
    tree = parse(path)
    body = [s for s in tree.body if not runs_only_as_main(s)]
    needed: list[ast.stmt] = []
    used = {"SIZES"}
    for earlier in reversed(body):
        if used.intersection(_names_bound_by(earlier) + _names_altered_by(earlier)):
            needed.insert(0, earlier)
            used |= names_in(earlier)
    if not (statement := next((s for s in needed if "SIZES" in _names_bound_by(s)), None)):
        return []
    names: dict[str, Any] = {}
    try:
        exec(compile(ast.Module(needed, []), str(path), "exec"), names)
        sizes = sorted(set(map(operator.index, names["SIZES"])))
    except Exception:
        sizes = []
    if not sizes or sizes[0] < 1:
        raise BadCase(
            f"{place(path, statement.lineno)}: SIZES must list positive integers, such as "
            "[100, 200, 400], and may use only this file and NumPy."
        )
    return sizes


def _names_bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def _names_altered_by(statement: ast.stmt) -> list[str]:
    """The `x` of `x[0] = ...` and of `x.append(...)`, outside functions."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return []
    owners = []
    for node in ast.walk(statement):
        if (isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)) or (
            isinstance(node, ast.Attribute) and node.attr in _LIST_METHODS
        ):
            owners.append(node.value)
    return [owner.id for owner in owners if isinstance(owner, ast.Name)]


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def place(path: Path, line: int) -> str:
    code = linecache.getline(str(path), line).strip()[:120]
    return f"{path.name}, line {line}" + (f" ({code})" if code else "")


def as_f_string(line: str) -> str:
    """The code of an f-string that expands a magic's line as IPython does."""
    dollars = re.sub(r"\$\$|\$([\w.]+)", lambda found: f"{{{found[1]}}}" if found[1] else "$", line)
    return f"f{dollars!r}"


def without_options(line: str) -> tuple[dict[str, str], str]:
    """Split a line of `%timeit` into its options and its code."""
    options = _TIMEIT_OPTIONS.match(line)
    assert options
    return dict(getopt.getopt(options[0].split(), "n:r:p:qoct")[0]), line[options.end() :].strip()


def users_frames(frames: Iterable[traceback.FrameSummary], case: Path) -> list[tuple[Path, int]]:
    """The calls in the case file and in files beside it, outermost first."""
    calls = [(Path(frame.filename), frame.lineno or 1) for frame in frames]
    return [(path, line) for path, line in calls if path.parent == case.parent]


if __name__ == "__main__":  # So that a caller can have SIZES worked out in a sandbox.
    try:
        print(f"\n{json.dumps(sizes_in(Path(sys.argv[1])))}")
    except BadCase as error:
        sys.exit(f"\n{error}")
