"""What a case file's text says, without running it."""

import ast
import linecache
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MAX_BYTES = 5_000_000
EXAMPLE = "def build(): return fn, (x, y)"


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


def may_define_build(tree: ast.Module) -> bool:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.alias):
            name = getattr(node, "asname", None) or node.name
        else:
            name = node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else ""
        if name == "build":
            return True
    return False


def assignment_of(name: str, tree: ast.Module) -> ast.Assign | ast.AnnAssign | None:
    for statement in reversed(tree.body):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if ast.unparse(target) == name:
                return statement
    return None


def sizes_in(path: Path) -> list[int]:
    """Sorted, and empty without SIZES. Listing benchmarks must not need the file's imports."""
    tree = parse(path)
    if not (statement := assignment_of("SIZES", tree)):
        return []
    names: dict[str, Any] = {}
    try:
        exec(compile(ast.Module([statement], []), str(path), "exec"), names)
        sizes = sorted(set(names["SIZES"]))
    except Exception:
        sizes = []
    if not sizes or not all(isinstance(size, int) and size > 0 for size in sizes):
        raise BadCase(
            f"{place(path, statement.lineno)}: SIZES must list positive integers without using "
            "other names, such as [100, 200, 400] or [2**k for k in range(4, 9)]."
        )
    return sizes


def place(path: Path, line: int) -> str:
    code = linecache.getline(str(path), line).strip()[:120]
    return f"{path.name}, line {line}" + (f" ({code})" if code else "")


def users_frames(frames: Iterable[traceback.FrameSummary], case: Path) -> list[tuple[Path, int]]:
    """The calls in the case file and in files beside it, outermost first."""
    calls = [(Path(frame.filename), frame.lineno or 1) for frame in frames]
    return [(path, line) for path, line in calls if path.parent == case.parent]
