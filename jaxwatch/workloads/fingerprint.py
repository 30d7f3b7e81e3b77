"""A digest of the code that some definitions reach, blind to comments, docstrings and types."""

import ast
import functools
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

Name = tuple[str, str]  # A module, and a name at its top level.


class Sources:
    """Reads packages without importing them. Imports of any other package are not followed."""

    def __init__(self, packages: Mapping[str, Path]) -> None:
        self._packages = packages
        self._path = functools.cache(self._find)
        self._module = functools.cache(self._parse)
        self._used_by = functools.cache(
            lambda module, definition: sorted(set(self._uses(module, definition)))
        )

    def reached(
        self, roots: Iterable[Name], trim: Callable[[ast.stmt], ast.stmt]
    ) -> dict[Name, list[ast.stmt]]:
        """The definitions that the roots use. `trim` may drop parts of one first.

        What is imported from another package has none, and goes by its path and attribute.
        """
        found: dict[Name, list[ast.stmt]] = {}
        seen, waiting = set(), list(roots)
        while waiting:
            if (name := waiting.pop()) in seen:
                continue
            seen.add(name)
            if self._is_outside(name[0]):
                found[name] = []
            definitions, imports = self._module(name[0])
            if name[1] in imports:
                waiting += self._follow(imports[name[1]], None)
            for definition in map(trim, definitions.get(name[1], [])):
                found.setdefault(name, []).append(definition)
                waiting += self._used_by(name[0], definition)
        return found

    def _uses(self, module: str, definition: ast.stmt) -> Iterator[Name]:
        imports = {**self._module(module)[1], **self._imports(module, ast.walk(definition))}
        owners = {id(n.value): n.attr for n in ast.walk(definition) if isinstance(n, ast.Attribute)}
        for node in ast.walk(definition):
            if isinstance(node, ast.Name) and node.id in imports:
                yield from self._follow(imports[node.id], owners.get(id(node)))
            elif isinstance(node, ast.Name):
                yield module, node.id

    def _follow(self, dotted: str, attribute: str | None) -> list[Name]:
        if self._is_outside(dotted):
            return [(dotted, attribute or "")]
        if self._path(dotted):
            return [
                (dotted, name) for name in ([attribute] if attribute else self._module(dotted)[0])
            ]
        module, _, name = dotted.rpartition(".")
        return [(module, name)]

    def _is_outside(self, dotted: str) -> bool:
        return dotted.partition(".")[0] not in self._packages

    def _find(self, module: str) -> Path | None:
        package, *rest = module.split(".")
        if package not in self._packages:
            return None
        base = self._packages[package].joinpath(*rest)
        return next(
            (p for p in (base / "__init__.py", base.with_suffix(".py")) if p.is_file()), None
        )

    def _parse(self, module: str) -> tuple[dict[str, list[ast.stmt]], dict[str, str]]:
        path = self._path(module)
        body = bare_tree(path).body if path else []
        definitions: dict[str, list[ast.stmt]] = {}
        imports: dict[str, str] = {}
        for statement in body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                names = {statement.name}
            else:
                imports |= self._imports(module, ast.walk(statement))
                names = set(_bound_names(statement))
            for name in names:
                definitions.setdefault(name, []).append(statement)
        return definitions, imports

    def _imports(self, module: str, nodes: Iterable[ast.AST]) -> dict[str, str]:
        path = self._path(module)
        package = module if path and path.name == "__init__.py" else module.rpartition(".")[0]
        found: dict[str, str] = {}
        for node in nodes:
            if isinstance(node, ast.ImportFrom):
                origin = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                found |= {a.asname or a.name: f"{origin}.{a.name}" for a in node.names}
            elif isinstance(node, ast.Import):
                found |= {a.asname or a.name: a.name for a in node.names}
        return found


@functools.cache
def shape_of(node: ast.AST) -> str:
    """A text for some code that is the same on every Python, which ast's own texts are not."""
    parts = []
    for field, value in sorted(ast.iter_fields(node)):
        items = value if isinstance(value, list) else [value]
        if isinstance(node, ast.JoinedStr):  # Early 3.12 pads a format with empty strings.
            items = [
                item for item in items if not (isinstance(item, ast.Constant) and not item.value)
            ]
        if items and value is not None:  # A field that a later Python adds is empty.
            shapes = (shape_of(i) if isinstance(i, ast.AST) else ascii(i) for i in items)
            parts.append(f"{field}=[{', '.join(shapes)}]")
    return f"{type(node).__name__}({', '.join(parts)})"


def bare_tree(path: Path) -> ast.Module:
    """A file's code without docstrings and types. Empty if it is faulty: its run will say where."""
    try:
        tree: ast.Module = _Bare().visit(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError):
        return ast.Module([], [])
    return tree


def imported_by(tree: ast.Module) -> set[str]:
    """The top-level modules that some code imports, anywhere in it."""
    names = []
    for node in ast.walk(tree):
        names += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
    return {name.partition(".")[0] for name in names}


def script_trees(script: Path) -> dict[Path, ast.Module]:
    """The code of a script, and of each module or package that it imports from beside it."""
    trees: dict[Path, ast.Module] = {}
    waiting = [script]
    while waiting:
        if (path := waiting.pop()) not in trees:
            trees[path] = bare_tree(path)
            for top in imported_by(trees[path]):
                waiting += [*script.parent.glob(f"{top}.py"), *script.parent.glob(f"{top}/**/*.py")]
    return trees


def script_shapes(script: Path) -> list[tuple[str, str]]:
    trees = script_trees(script).items()
    return sorted((path.relative_to(script.parent).as_posix(), shape_of(t)) for path, t in trees)


def _bound_names(statement: ast.stmt) -> Iterator[str]:
    """What a statement defines or alters, such as the `x` of `x[key] = ...` or `x.method()`."""
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif (
            isinstance(node, ast.Subscript | ast.Attribute)
            and isinstance(node.value, ast.Name)
            and (isinstance(node.ctx, ast.Store) or isinstance(statement, ast.Expr))
        ):
            yield node.value.id


class _Bare(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value is None:
            return ast.Expr(node.target)  # A dataclass field.
        return ast.copy_location(ast.Assign([node.target], self.visit(node.value)), node)
