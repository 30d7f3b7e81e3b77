"""A file's code as a script that needs no jaxwatch, and prints the versions and one figure."""

import ast
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from packaging.utils import canonicalize_name

from jaxwatch.builds.libraries.declarations import script_metadata
from jaxwatch.model import library_in
from jaxwatch.probe import case_text
from jaxwatch.probe.case_text import as_f_string, without_options
from jaxwatch.probe.subjects import CaseFile, Notebook, UsersFile
from jaxwatch.workloads.fingerprint import imported_by

_COMES_WITH_JAX = {"jax", "jaxlib", "numpy", "scipy", "ml_dtypes", "opt_einsum"}
_ENDING = Path(__file__).with_suffix(".py.j2")


def code_of(case: UsersFile) -> ast.Module:
    """A file as one module at one size, without a notebook's magics or a case's own main block."""
    if isinstance(case, Notebook):
        cells = "\n".join(source for _, source in case.cells)
        return ast.parse(ast.unparse(_WithoutMagics().visit(ast.parse(cells))))
    tree = case_text.parse(Path(case.path))
    if not isinstance(case, CaseFile):
        return tree
    tree.body = [each for each in tree.body if not case_text.runs_only_as_main(each)]
    if case.params:
        tree.body = [each for each in tree.body if "SIZES" not in case_text.names_in(each)]
        for build in tree.body:
            if isinstance(build, ast.FunctionDef) and build.name == "build":
                build.args.defaults = [ast.Constant(size) for size in case.params]
    return tree


def as_cases(script: ast.Module, function: str) -> Iterator[ast.Module]:
    """For each call of a function: all that comes before it, and that call as the case."""
    body = [
        inner
        for each in script.body
        for inner in (
            each.body if isinstance(each, ast.If) and case_text.runs_only_as_main(each) else [each]
        )
    ]
    for index, statement in enumerate(body):
        for call in () if isinstance(statement, ast.FunctionDef) else ast.walk(statement):
            if isinstance(call, ast.Call) and ast.unparse(call.func) == function:
                arguments = ast.unparse(ast.Tuple(call.args, ast.Load()))
                build = ast.parse(f"def build():\n    return {function}, {arguments}")
                yield ast.Module([*body[:index], *build.body], [])


def libraries_in(tree: ast.Module) -> set[str]:
    return imported_by(tree) - _COMES_WITH_JAX - sys.stdlib_module_names


def metadata_for(tree: ast.Module, requirements: Sequence[str]) -> str:
    """Those that it still imports, or all where a module's name does not tell its package."""
    imported = set(map(canonicalize_name, libraries_in(tree)))
    kept = [text for text in requirements if library_in(text) in imported]
    kept = kept if len(kept) >= len(imported) else list(requirements)
    return script_metadata(kept) if kept else ""


def with_ending(source: str, metric: str, size: Sequence[int] = ()) -> str:
    """A case stays a valid one."""
    tree = ast.parse(source)
    template = jinja2.Template(_ENDING.read_text(), trim_blocks=True, lstrip_blocks=True)
    jit = case_text.assignment_of("JIT", tree)
    ending = template.render(
        is_script=not case_text.is_case_file(tree),
        is_eager=bool(jit and jit.value and ast.unparse(jit.value) in ("False", "0")),
        donates=bool(case_text.assignment_of("DONATE", tree)),
        has_libraries=bool(libraries_in(tree)),
        metric=metric,
        size=", ".join(map(str, size)),
    )
    return f"{source.rstrip()}\n\n\n{ending.strip()}\n"


def _expands(line: str, names: set[str]) -> bool:
    """Whether a magic's line has something to fill in, and the notebook has all that it names."""
    try:
        used = case_text.names_in(ast.parse(as_f_string(line)))
    except SyntaxError:
        return False
    return bool(used) and used <= names


class _WithoutMagics(ast.NodeTransformer):
    """Turns a notebook's magics into plain Python, in which what was timed runs once."""

    def visit_Module(self, node: ast.Module) -> object:
        self._names = case_text.names_in(node)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> object:
        call = node.value
        if not (isinstance(call, ast.Call) and ast.unparse(call.func).startswith("get_ipython()")):
            return node
        name, line, *body = map(ast.literal_eval, call.args)
        if name == "env":
            variable, _, value = line.replace("=", " ", 1).partition(" ")
            value = value.strip()
            code = as_f_string(value) if _expands(value, self._names) else repr(value)
            return ast.parse(f"import os; os.environ[{variable!r}] = {code}").body
        return ast.parse("\n".join([without_options(line)[1], *body])).body or ast.Pass()
