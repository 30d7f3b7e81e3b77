"""Smaller versions of a file's code. Any may be broken or harmless: only a measurement tells."""

import ast
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence

# By function and variable: an array's shape and type.
Arrays = Mapping[tuple[str, str], tuple[Sequence[int], str]]
Pass = Callable[[ast.Module], Iterator[ast.Module]]

_SETTINGS = ("JIT", "DONATE", "RESULT_TOLERANCE", "build")
_SMALLEST_SIZE = 4


def without_outputs(tree: ast.Module) -> Iterator[ast.Module]:
    """Each returned tuple as one of its items, and then without one."""
    for place, node in enumerate(ast.walk(tree)):
        is_tuple = isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple | ast.List)
        if is_tuple and node is not _builds_return(tree):
            items = node.value.elts  # type: ignore[attr-defined]
            others = [items[:i] + items[i + 1 :] for i in range(len(items))] if items[2:] else []
            for value in (*items, *(ast.Tuple(rest, ast.Load()) for rest in others)):
                yield _replaced(tree, place, ast.Return(value))


def without_statements(tree: ast.Module) -> Iterator[ast.Module]:
    """The outer and the later ones first. A block may also give way to its body."""
    nodes = list(enumerate(ast.walk(tree)))
    for place, node in sorted(nodes, key=lambda item: _order(item[1])):
        if isinstance(node, ast.stmt) and _may_go(node, tree):
            yield _replaced(tree, place, ast.Pass())
            if isinstance(node, ast.If | ast.With | ast.Try | ast.For | ast.While):
                yield _replaced(tree, place, node.body)


def with_inputs(tree: ast.Module, arrays: Arrays) -> Iterator[ast.Module]:
    """A variable as a new argument of the measured function, or else as ones. The last first."""
    main, places = _main_function(tree), {node: i for i, node in enumerate(ast.walk(tree))}
    for function in (node for node in places if isinstance(node, ast.FunctionDef)):
        for statement in reversed(function.body):
            if not (isinstance(statement, ast.Assign) and (name := _target(statement))):
                continue
            shape, dtype = arrays.get((function.name, name), ((), ""))
            ones = _expression(f"jnp.ones({tuple(shape)}, {dtype!r})")
            if not dtype or dtype.startswith("key") or ast.dump(ones) == ast.dump(statement.value):
                continue
            if function is main:
                smaller = _replaced(tree, places[statement], ast.Pass())
                yield _with_argument(smaller, name, ones)
            yield _with_jnp(_replaced(tree, places[statement.value], ones))


def without_arguments(tree: ast.Module) -> Iterator[ast.Module]:
    """Those that the measured function does not use."""
    if not (main := _main_function(tree)):
        return
    for index, argument in enumerate(main.args.args):
        smaller = copy.deepcopy(tree)
        function, given = _main_function(smaller), _given_arguments(smaller)
        if function and given and index < len(given.elts) and argument.arg not in _used(main):
            del function.args.args[index], given.elts[index]
            yield smaller


def without_operations(tree: ast.Module) -> Iterator[ast.Module]:
    """An expression as one of its operands."""
    discarded = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for place, node in enumerate(ast.walk(tree)):
        operands: list[ast.expr] = []
        if isinstance(node, ast.BinOp):
            operands = [node.left, node.right]
        elif isinstance(node, ast.Call):
            owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            operands = [each for each in owner if isinstance(each, ast.Call)] + node.args[:1]
            if node in discarded:  # As in `np.save(name, f(x))`, which must go and leave `f(x)`.
                operands += [*node.args[1:], *(each.value for each in node.keywords)]
        for operand in operands:
            if not isinstance(operand, ast.Constant | ast.Tuple | ast.Starred):
                yield _replaced(tree, place, operand)


def with_smaller_sizes(tree: ast.Module) -> Iterator[ast.Module]:
    """A number is halved wherever it stands, since shapes must go on fitting."""
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    sizes = {value for value in constants if type(value) is int and value >= _SMALLEST_SIZE}
    for size in sorted(sizes, reverse=True):
        smaller = copy.deepcopy(tree)
        for node in ast.walk(smaller):
            if isinstance(node, ast.Constant) and type(node.value) is int and node.value == size:
                node.value = size // 2
        yield smaller


def without_dead_code(tree: ast.Module, kept: Sequence[str] = _SETTINGS) -> ast.Module:
    """Without `pass`, docstrings, and what defines a name that nothing reads."""
    tree, before = copy.deepcopy(tree), ""
    while before != (before := ast.dump(tree)):
        for scope in ast.walk(tree):
            if isinstance(scope, ast.Module | ast.FunctionDef):
                used = _used(scope) | set(kept if scope is tree else ())
                scope.body = [each for each in scope.body if _is_alive(each, used)]
                scope.body = scope.body or [ast.Pass()]
    return tree


def _is_alive(statement: ast.stmt, used: set[str]) -> bool:
    """It also takes the unused names out of an import."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        kept = used | {"*", "annotations"}
        names = statement.names
        statement.names = [n for n in names if (n.asname or n.name.partition(".")[0]) in kept]
        return bool(statement.names)
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name in used
    if isinstance(statement, ast.Assign) and (name := _target(statement)):
        return name in used
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not (is_text or isinstance(statement, ast.Pass))


def _may_go(statement: ast.stmt, tree: ast.Module) -> bool:
    """The only definition of a name that is read cannot, and goes by itself once it is not."""
    if isinstance(statement, ast.Assign) and (name := _target(statement)):
        names = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id == name]
        bound = sum(isinstance(each.ctx, ast.Store) for each in names)
        bound += sum(isinstance(n, ast.arg) and n.arg == name for n in ast.walk(tree))
        return bound > 1 or name in _SETTINGS
    kinds = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef | ast.Return | ast.Pass
    return not isinstance(statement, kinds)


def _order(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "col_offset", 0), -getattr(node, "lineno", 0)


def _replaced(tree: ast.Module, place: int, new: ast.AST | Sequence[ast.AST]) -> ast.Module:
    """`place` is a node's number in `ast.walk`."""
    tree = copy.deepcopy(tree)
    old = list(ast.walk(tree))[place]

    class Replacing(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> object:
            return copy.deepcopy(new) if node is old else self.generic_visit(node)

    Replacing().visit(tree)
    return tree


def _with_argument(tree: ast.Module, name: str, value: ast.expr) -> ast.Module:
    function, given = _main_function(tree), _given_arguments(tree)
    if function and given:
        function.args.args.append(ast.arg(name))
        given.elts.append(value)
    return _with_jnp(tree)


def _with_jnp(tree: ast.Module) -> ast.Module:
    if not any(isinstance(node, ast.alias) and node.asname == "jnp" for node in ast.walk(tree)):
        imports = (i for i, s in enumerate(tree.body) if isinstance(s, ast.Import | ast.ImportFrom))
        tree.body.insert(max(imports, default=-1) + 1, ast.parse("import jax.numpy as jnp").body[0])
    return tree


def _builds_return(tree: ast.Module) -> ast.Return | None:
    builds = (s for s in tree.body if isinstance(s, ast.FunctionDef) and s.name == "build")
    return next((b.body[-1] for b in builds if isinstance(b.body[-1], ast.Return)), None)


def _returned(tree: ast.Module) -> list[ast.expr]:
    value = last.value if (last := _builds_return(tree)) else None
    return value.elts if isinstance(value, ast.Tuple) and len(value.elts) == 2 else []


def _given_arguments(tree: ast.Module) -> ast.Tuple | ast.List | None:
    return next((e for e in _returned(tree)[1:] if isinstance(e, ast.Tuple | ast.List)), None)


def _main_function(tree: ast.Module) -> ast.FunctionDef | None:
    """That which `build` returns, also inside something like `jax.grad`."""
    names = _used(_returned(tree)[0]) if _given_arguments(tree) else set()
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return next((function for function in functions if function.name in names), None)


def _used(tree: ast.AST) -> set[str]:
    nodes = [node.target if isinstance(node, ast.AugAssign) else node for node in ast.walk(tree)]
    augmented = {id(node.target) for node in ast.walk(tree) if isinstance(node, ast.AugAssign)}
    names = (node for node in nodes if isinstance(node, ast.Name))
    return {n.id for n in names if not isinstance(n.ctx, ast.Store) or id(n) in augmented}


def _target(statement: ast.Assign) -> str | None:
    first, *others = statement.targets
    return first.id if isinstance(first, ast.Name) and not others else None


def _expression(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body
